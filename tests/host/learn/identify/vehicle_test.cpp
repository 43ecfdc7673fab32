// Positions that add up velocities, and logs that repeat a few motions.
#include <credence/evaluate.hpp>

#include <gmock/gmock.h>

#include <numbers>

#include "host/learn/identify/plans.hpp"
#include "host/learn/identify/positions.hpp"
#include "host/learn/identify/subspace.hpp"
#include "host/learn/identify/tiers.hpp"
#include "tests/host/learn/identify/plants.hpp"

namespace credence::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr double kSensorNoise = 1e-3, kDt = 0.05;

/// A puck with quadratic drag, pushed by smooth forces, and perhaps on a spring along x.
Log puck_log(std::uint64_t seed, std::size_t rows, double place = 0, double spring = 0) {
  Log log{{.obs = {"vx", "x", "vy", "y"}, .action = {"fx", "fy"}},
          std::vector<Signal>(4),
          std::vector<Signal>(2),
          {},
          {},
          {{0, rows}}};
  detail::Random random({seed});
  std::array<double, 2> position{place, -place}, velocity{}, force{};
  for (std::size_t row = 0; row < rows; ++row) {
    const double drag = 0.5 + std::hypot(velocity[0], velocity[1]);
    for (std::size_t k = 0; k < 2; ++k) {
      log.obs[2 * k].push_back(velocity[k] + kSensorNoise * random.normal());
      log.obs[2 * k + 1].push_back(position[k] + kSensorNoise * random.normal());
      log.action[k].push_back(force[k] = 0.9 * force[k] + 0.5 * random.normal());
      const double pull = k == 0 ? spring * position[k] : 0;
      position[k] += kDt * velocity[k];
      velocity[k] += kDt * (force[k] - drag * velocity[k] - pull);
    }
  }
  return log;
}

std::vector<int> positions_in(const Log& log, const std::vector<std::string>& angles = {}) {
  return detail::find_positions(detail::make_record(log, detail::measure_units(log, angles, {})));
}

TEST(Positions, AreTheOutputsThatAddUpOthersAndMoveNothing) {
  EXPECT_THAT(positions_in(puck_log(1, 3000)), ElementsAre(1, 3));
  EXPECT_THAT(positions_in(puck_log(1, 3000, 0, 9)), ElementsAre(3));
  EXPECT_THAT(positions_in(lag_log(3000)), IsEmpty());
}

TEST(Positions, MayComeFromASlowSensor) {
  Log log = puck_log(1, 3000);
  for (std::size_t row = 0; row < log.rows(); ++row) {
    if (row % 10 != 0) log.obs[1][row] = log.obs[3][row] = NAN;
  }
  EXPECT_THAT(positions_in(log), ElementsAre(1, 3));
}

TEST(Positions, MayAddUpASpeedAlongAHeading) {
  constexpr std::size_t kRows = 4000;
  Log log{{.obs = {"heading", "speed", "x", "y"}, .action = {"throttle", "steering"}},
          std::vector<Signal>(4),
          std::vector<Signal>(2),
          {},
          {},
          {{0, kRows}}};
  detail::Random random({1});
  double heading = 0, speed = 0, x = 0, y = 0;
  for (std::size_t row = 0; row < kRows; ++row) {
    for (std::size_t j = 0; const double value : {std::remainder(heading, 2 * std::numbers::pi), speed, x, y})
      log.obs[j++].push_back(value + kSensorNoise * random.normal());
    x += kDt * speed * std::cos(heading), y += kDt * speed * std::sin(heading);
    heading += kDt * log.action[1].emplace_back(1 + random.normal());
    speed += kDt * (log.action[0].emplace_back(3 * random.normal()) - speed);
  }
  EXPECT_THAT(positions_in(log, {"heading"}), ElementsAre(2, 3));
}

TEST(Positions, AddUpAllOfAVelocityWhoseSensorIsNoisy) {
  constexpr std::size_t kRows = 6000;
  constexpr double kNoiseShare = 0.25;
  Log log = puck_log(1, kRows);
  const double noise = kNoiseShare * detail::measure_units(log, {}, {}).output_scale[0];
  detail::Random random({2});
  for (double& velocity : log.obs[0]) velocity += noise * random.normal();
  const detail::Units units = detail::measure_units(log, {}, {});
  const std::array<detail::Stretch, 1> rows{{{1, kRows}}};
  const detail::Candidate start = detail::Subspace(detail::make_record(log, units), rows, std::array{1, 3})
                                      .start(units, 4)
                                      .value()
                                      .candidate;
  // The states are x, y, vx and vy. Least squares would lose the square of the noise's share, which is 6%.
  const double gain = start.theta[start.shape.readout() + 3] * units.output_scale[1] / units.output_scale[0];
  EXPECT_NEAR(gain / kDt, 1, 4 * kNoiseShare / std::sqrt(kRows));
}

TEST(Positions, AVehicleIsSimulatedAsWellFarFromWhereItWasLogged_Long) {
  const StateSpaceModel model = identify(puck_log(1, 8000), {.states = 4, .hidden = 8, .effort = 0.05});
  EXPECT_TRUE(model.summary().chosen.measured);
  EXPECT_EQ(model.summary().chosen.integrators, 2);
  const FreeRunEvaluation near = evaluate_free_run(model, puck_log(2, 300)),
                          far = evaluate_free_run(model, puck_log(2, 300, 1000)),
                          linear = evaluate_free_run(model.linear_baseline(), puck_log(2, 300));
  for (std::size_t j = 0; j < near.rmse.size(); ++j) {
    EXPECT_NEAR(far.rmse[j], near.rmse[j], kSensorNoise);
    EXPECT_LT(near.rmse[j], linear.rmse[j] / 3);
  }
}

/// A lag under a controller, which follows one reference in each episode, and begins it a little late.
/// Reference 0 is given up after a few rows.
detail::Problem followed_references(const std::vector<std::uint64_t>& references) {
  Log log{{.obs = {"y"}, .action = {"u"}}, {{}}, {{}}};
  detail::Random random({0});
  for (const std::uint64_t reference : references) {
    detail::Random path({reference});
    const std::size_t rows = reference == 0 ? 60 : 1500;
    log.episodes.push_back({log.obs[0].size(), log.obs[0].size() + rows});
    const std::size_t late = random.below(50);
    double x = 0, target = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      if (row >= late) target = 0.9 * target + 0.3 * path.normal();
      const double y = log.obs[0].emplace_back(x + 0.1 * random.normal());
      x = 0.8 * x + 0.2 * log.action[0].emplace_back(3 * (target - y));
    }
  }
  return detail::pose_problem(log, detail::measure_units(log, {}, {}));
}

TEST(RepeatedMotions, AreHeldOutTogether) {
  const detail::Problem problem = followed_references({1, 2, 1, 3, 2, 3});
  ASSERT_THAT(problem.motions, ElementsAre(0, 1, 0, 2, 1, 2));
  EXPECT_EQ(problem.repeats(/*predicts=*/false), 2);
  const std::vector<detail::Split> folds = detail::folds_of(problem, /*predicts=*/false);
  ASSERT_EQ(folds.size(), 3U);
  const std::vector<detail::Stretch>& episodes = problem.record.episodes;
  using ::testing::Field;
  EXPECT_THAT(folds[1].held_out, ElementsAre(Field(&detail::Stretch::end, episodes[1].end),
                                             Field(&detail::Stretch::end, episodes[4].end)));
  EXPECT_EQ(folds[1].training.size(), 4U);
  EXPECT_EQ(problem.repeats(/*predicts=*/true), 1);
}

TEST(RepeatedMotions, DoNotCountEpisodesThatWereCutShort) {
  const detail::Problem problem = followed_references({0, 1, 2, 0, 0, 1, 3, 2, 3});
  EXPECT_EQ(problem.repeats(/*predicts=*/false), 2);
  for (const detail::Split& fold : detail::folds_of(problem, /*predicts=*/false))
    EXPECT_EQ(fold.held_out.size(), 2U);
}

TEST(RepeatedMotions, NeedRepeatsAndVariety) {
  EXPECT_THAT(followed_references({1, 2, 3, 4, 5, 6}).motions, IsEmpty());
  EXPECT_THAT(followed_references({1, 2, 1, 2, 1, 2}).motions, IsEmpty());
  EXPECT_THAT(followed_references({1, 1, 1, 1, 2, 3}).motions, IsEmpty());
}

TEST(RepeatedMotions, AreNotSeenInAFewRandomSetPoints) {
  constexpr std::size_t kEpisodes = 30, kRows = 400, kHeld = 50;
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    Log log{{.obs = {"y"}}, {{}}};
    detail::Random random({seed});
    for (double y = 0, target = 0; log.obs[0].size() < kEpisodes * kRows;) {
      const std::size_t row = log.obs[0].size();
      if (row % kRows == 0) log.episodes.push_back({row, row + kRows});
      if (row % kHeld == 0) target = random.normal();
      log.obs[0].push_back(y = 0.9 * y + 0.1 * target);
    }
    const detail::Record record = detail::make_record(log, detail::measure_units(log, {}, {}));
    EXPECT_THAT(detail::repeated_motions(record, limits::kWarmUp), IsEmpty()) << seed;
  }
}

TEST(Tiers, NeverMixSegmentsThatAreMissedInDifferentOutputs) {
  detail::Random random({1});
  detail::Matrix variances = (0.3 * detail::standard_normals(random, 2, 300)).array().exp();
  for (Eigen::Index segment = 0; segment < variances.cols(); ++segment) {
    if (segment % 3 < 2) variances(segment % 3, segment) *= 100;
  }
  std::size_t count = 0;
  for (const std::vector<std::size_t>& tier : detail::tiers_of(variances)) {
    count += tier.size();
    for (const std::size_t segment : tier) EXPECT_EQ(segment % 3, tier.front() % 3);
  }
  EXPECT_EQ(count, 300U);
}

}  // namespace
}  // namespace credence::test
