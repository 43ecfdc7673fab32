#include "host/log/saturation.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "host/log/with_columns.hpp"
#include "kernels/common/random.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/samples.hpp"

namespace credence {
namespace {

/// Plants of the first and the second order, as steps of x and v under u.
const std::map<std::string, void (*)(double&, double&, double)> kPlants{
    {"a lag", [](double& x, double&, double u) { x += 0.05 * (u - x); }},
    {"a spring", [](double& x, double& v, double u) { x += v += 0.04 * (u - x) - 0.1 * v; }},
    {"two tanks", [](double& x, double& v, double u) { x += 0.05 * ((v += 0.07 * (u - v)) - x); }},
    {"a cubic drag", [](double& x, double&, double u) { x += 0.05 * (u - 2 * x * x * x); }}};

/// With x logged up to `end`. With `stops`, it goes no further either.
ReplayBuffer run_to(double end, bool stops, const std::string& plant, std::uint64_t seed,
                    double noise = 0.005) {
  detail::Random random({seed, detail::Purpose::simulation});
  ReplayBuffer data(Columns::transitions(1, 1));
  double x = 0, v = 0, u = 0;
  for (int row = 0; row < 1500; ++row) {
    if (row % 30 == 0) u = random.uniform(-1, 1);
    const double logged = std::min(x, end);
    kPlants.at(plant)(x, v, u);
    x += noise * random.normal();
    if (stops && x > end) x = end, v = plant == "a spring" ? 0 : v;
    data.append({std::array{logged}, std::array{u}, std::array{std::min(x, end)}});
  }
  return data;
}

TEST(Saturation, AWallIsToldFromTheEndOfASensorsRange) {
  for (const auto& [plant, step] : kPlants) {
    for (std::uint64_t seed = 0; seed < 10; ++seed) {
      for (const bool stops : {true, false}) {
        const ReplayBuffer data = run_to(0.3, stops, plant, seed);
        const auto [walls, clips] = detail::find_range_ends(data, data.columns());
        EXPECT_EQ((stops ? walls : clips)[0].high, 0.3) << plant << ", seed " << seed;
        EXPECT_FALSE((stops ? clips : walls)[0].high || walls[0].low || clips[0].low)
            << plant << ", seed " << seed;
      }
    }
  }
}

TEST(Saturation, IsNotAHeldStartAConstantACoarseSensorOrARest) {
  const auto expect_none = [](const auto& level) {
    Log log{Columns::transitions(1, 1), {{}}, {{}}, {}, {}, {{0, 1000}}};
    for (int row = 0; row < 1000; ++row) {
      log.obs[0].push_back(level(row));
      log.action[0].push_back(row / 100 % 2 + 1);
    }
    const auto [walls, clips] = detail::find_range_ends(log);
    EXPECT_FALSE(walls[0].low || walls[0].high || clips[0].low || clips[0].high);
  };
  expect_none([](int row) { return std::max(row - 200, 0); });
  expect_none([](int) { return 3; });
  expect_none([](int row) { return std::round(20 * std::sin(0.05 * row)); });
  double x = 1.5;
  expect_none(
      [&](int row) { return std::round(1e4 * std::exchange(x, 0.7 * x + 0.3 * (row / 100 % 2 + 1))) / 1e4; });
}

TEST(Saturation, APlanSeesBeyondASensorsRangeUnlessThatIsKept) {
  const ReplayBuffer data = run_to(0.3, /*stops=*/false, "a lag", 1);
  const auto level_under = [](const Posterior& posterior) {
    Trajectories trajectories;
    Draws(posterior, test::kCpuDraws)
        .rollout({.obs = std::array{0.0}, .actions = std::vector(40, 1.0), .horizon = 40}, trajectories);
    return trajectories(0, 0, 39, 0);
  };
  const FitOptions options = test::brief_fit({}, 500);
  const Posterior posterior = fit(data, options);
  EXPECT_NEAR(level_under(posterior), 1 - std::pow(0.95, 40), 0.05);
  EXPECT_EQ(posterior.columns().clipped_above.at("obs0"), 0.3);
  Learner learner(data, {options.model});
  const std::size_t rows = learner.rows();
  learner.append(data);
  EXPECT_EQ(rows, posterior.summary().rows);
  EXPECT_EQ(learner.rows(), 2 * rows);

  Learner late(ReplayBuffer(data.columns()), {options.model});
  late.append(data);
  late.train(1);
  EXPECT_EQ(late.posterior().summary().warnings.at(0).kind, "clipped");

  Columns kept = data.columns();
  kept.keep = {"clipped"};
  EXPECT_LE(level_under(fit(detail::with_columns(data, kept), options)), 0.3 + 1e-6);
}

TEST(TrainingRows, ABufferWithoutSuccessorsIsRefused) {
  ReplayBuffer data(Columns::transitions(1, 1));
  for (int x = 0; x < 50; ++x) data.append({std::array{1.0 * x}, std::array{1.0}, std::array{1.0 * x}});
  EXPECT_REFUSED(fit(data, test::brief_fit({}, 10)), "in place");
  EXPECT_REFUSED(Learner(data, {}), "in place");
}

TEST(Saturation, StopsARolloutOfASavedModelUnlessSwitchedOff) {
  constexpr double kBrim = 1000002;
  detail::Random random({1, detail::Purpose::simulation});
  ReplayBuffer tank(Columns::transitions(1, 1));
  double level = kBrim - 1;
  for (int row = 0; row < 500; ++row) {
    const double inflow = random.uniform(-0.2, 0.22), next = std::min(level + inflow, kBrim);
    tank.append({std::array{level}, std::array{inflow}, std::array{next}});
    level = next;
  }
  const auto level_after_filling = [&](bool saturate) {
    FitOptions options = test::brief_fit({}, 500);
    options.model.saturate = saturate;
    const test::Scratch scratch;
    fit(tank, options).save(scratch.path("model"));
    const Posterior posterior = Posterior::load(scratch.path("model"));
    EXPECT_EQ(posterior.summary().warnings.size(), saturate ? 1 : 0);
    Trajectories trajectories;
    Draws(posterior, test::kCpuDraws)
        .rollout({.obs = std::array{kBrim - 1}, .actions = std::vector(20, 0.2), .horizon = 20},
                 trajectories);
    return trajectories(0, 0, 19, 0);
  };
  EXPECT_NEAR(level_after_filling(true), kBrim, 1e-5);
  EXPECT_GT(level_after_filling(false), kBrim + 1);
}

}  // namespace
}  // namespace credence
