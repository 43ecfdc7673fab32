// What `identify` finds, on plants whose truth is known.
#include <credence/evaluate.hpp>

#include <gmock/gmock.h>

#include <numbers>

#include "bench/identify/zoo.hpp"
#include "host/learn/identify/ranking.hpp"
#include "tests/host/learn/identify/plants.hpp"
#include "tests/support/coverage.hpp"

namespace credence::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

struct ZooCase {
  const char* name;
  std::optional<int> hidden;
  int states;         ///< the true order
  double most_error;  ///< in multiples of the noise
  /// Its error is one drift over the whole test log. That is a single draw, which can show only whether the
  /// bands have its size.
  bool drifts = false;

  friend std::ostream& operator<<(std::ostream& out, const ZooCase& of) { return out << of.name; }
};

/// The errors' memory is measured on 20 blocks of the test log. The bands were scaled on held-out rows: a
/// fifth of the training log, or up to 1,600 rows in turns.
::testing::AssertionResult covers_new_inputs(const StateSpaceModel& model, const bench::Specimen& specimen) {
  const Log& log = specimen.test;
  std::vector<std::size_t> starts;
  for (const Log::Episode& episode : log.episodes)
    starts.push_back(episode.begin + model.summary().warm_up - 1);
  std::vector<double> inside;
  for (const Fan& fan : replay(model, log, starts, static_cast<int>(log.episodes[0].rows()))) {
    for (std::size_t i = 0; i < fan.q50.size(); ++i) {
      const double logged = log.obs[i % log.obs.size()][fan.start + 1 + i / log.obs.size()];
      const double miss = specimen.angles.empty() ? logged - fan.q50[i]
                                                  : std::remainder(logged - fan.q50[i], 2 * std::numbers::pi);
      if (!std::isnan(logged)) inside.push_back(std::abs(miss) <= fan.q95[i] - fan.q50[i] ? 1 : 0);
    }
  }
  std::array<double, 20> blocks{};
  const std::size_t each = inside.size() / blocks.size();
  for (std::size_t i = 0; i < each * blocks.size(); ++i)
    blocks[i / each] += inside[i] / static_cast<double>(each);
  const double values = std::min(independent_values(blocks), static_cast<double>(inside.size())),
               rows = static_cast<double>(specimen.training.rows());
  return covers_90(evaluate_free_run(model, log).coverage_90, values,
                   values * std::clamp(1600.0, rows / 5, rows) / static_cast<double>(log.rows()));
}

class OnAPlant : public ::testing::TestWithParam<ZooCase> {};

TEST_P(OnAPlant, FindsTheOrderAndSimulatesNewInputsNearlyToTheNoise_Long) {
  const bench::Specimen specimen = bench::make_specimen(GetParam().name, 0);
  const StateSpaceModel model =
      identify(specimen.training, {.hidden = GetParam().hidden, .angles = specimen.angles});
  // The next order can help the observer. After 10 that is 12.
  const int order = GetParam().states;
  EXPECT_THAT(model.summary().chosen.states, ::testing::AnyOf(order, order + (order < 10 ? 1 : 2)));
  EXPECT_EQ(model.summary().chosen.hidden, GetParam().hidden.value_or(0));
  EXPECT_THAT(model.summary().warnings, ::testing::IsEmpty());
  const FreeRunEvaluation scores = evaluate_free_run(model, specimen.test);
  for (std::size_t j = 0; j < scores.rmse.size(); ++j)
    EXPECT_LT(scores.rmse[j] / specimen.noise_sd[j], GetParam().most_error);
  // A known limit: with lightly damped modes, the observer's first misses set a noise that may only rise, so
  // the bands are about a tenth too wide, and cover 93%. The margin is that of covers_90 on this log.
  if (GetParam().states == 10) {
    EXPECT_NEAR(scores.coverage_90, 0.93, 0.025);
    return;
  }
  // One short log says too little of the bands, so the next test takes many.
  if (specimen.training.rows() >= 1000) {
    EXPECT_TRUE(covers_new_inputs(model, specimen));
  }
}

INSTANTIATE_TEST_SUITE_P(, OnAPlant,
                         ::testing::Values(ZooCase{"high-order", 0, 10, 1.5},
                                           ZooCase{"several-outputs", 0, 6, 1.04},
                                           ZooCase{"gaps", 0, 4, 1.07},
                                           ZooCase{"dead-time", std::nullopt, 2, 1.03},
                                           ZooCase{"short-log", std::nullopt, 2, 1.13},
                                           ZooCase{"integrator", 0, 2, 1.35}, ZooCase{"rotor", 0, 2, 1.2}));

TEST(Identify, BandsFromShortLogsCoverNewInputsOnAverage_Long) {
  std::array<double, 20> logs{};
  for (std::size_t seed = 0; seed < logs.size(); ++seed) {
    const bench::Specimen specimen = bench::make_specimen("short-log", seed);
    logs[seed] = evaluate_free_run(identify(specimen.training, {.hidden = 0}), specimen.test).coverage_90;
  }
  // The spread between logs holds the error of their fits too.
  const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
  EXPECT_TRUE(covers_90(mean, independent_values(logs), HUGE_VAL));
}

class OnANonlinearPlant : public OnAPlant {};

// The structure is stated, since a search takes several times as long.
TEST_P(OnANonlinearPlant, SimulatesNewInputsBetterThanALinearModel_Long) {
  const bench::Specimen specimen = bench::make_specimen(GetParam().name, 0);
  const StateSpaceModel model = identify(specimen.training, {GetParam().states, GetParam().hidden});
  const std::vector<double> errors = evaluate_free_run(model, specimen.test).rmse;
  const std::vector<double> linear = evaluate_free_run(model.linear_baseline(), specimen.test).rmse;
  for (std::size_t j = 0; j < errors.size(); ++j) {
    EXPECT_LT(errors[j] / specimen.noise_sd[j], GetParam().most_error);
    EXPECT_GT(linear[j] / specimen.noise_sd[j], GetParam().most_error);
  }
  if (GetParam().drifts) {
    const FreeRunEvaluation scores = evaluate_free_run(model, specimen.test);
    EXPECT_THAT(scores.width_90[0] / 2 / errors[0], ::testing::AllOf(::testing::Gt(0.5), ::testing::Lt(8)));
    return;
  }
  EXPECT_TRUE(covers_new_inputs(model, specimen));
}

// Each bound lies between what is reached and the linear model's error. The carriage is left to the
// benchmark: it takes most of a minute, and its bands are too wide (docs/identify-figures.md).
INSTANTIATE_TEST_SUITE_P(, OnANonlinearPlant,
                         ::testing::Values(ZooCase{"duffing", 4, 2, 1.1},
                                           ZooCase{"hammerstein-wiener", 6, 4, 3},
                                           ZooCase{"two-tanks", 6, 2, 6}, ZooCase{"boiler", 6, 3, 3},
                                           ZooCase{"backlash", 6, 3, 2}, ZooCase{"servo", 4, 2, 20, true}));

TEST(Identify, ChoosesHiddenUnitsForWhatIsNotLinear_Long) {
  const auto valve = [](double u) { return std::tanh(2 * u); };
  const StateSpaceModel model = identify(lag_log(400, 1, valve), {.states = 1});
  EXPECT_GT(model.summary().chosen.hidden, 0);
  const Log test = lag_log(2000, 2, valve);
  EXPECT_LT(evaluate_free_run(model, test).rmse[0], 1.1 * noise_bound(kLagNoise, 2000));
  EXPECT_GT(evaluate_free_run(model.linear_baseline(), test).rmse[0], 5 * kLagNoise);
}

TEST(Ranking, PrefersAnAffineModelToOtherNetworksButNotToALinearOne) {
  detail::Ranking ranking(/*must_have_units=*/false, /*held_out_cells=*/1000);
  const auto leads = [&](int hidden, detail::Form form, int integrators, double criterion) {
    ranking.add(
        {.shape = {2, 1, 1, hidden}, .integrators = integrators, .form = form, .criterion = criterion});
    return ranking.best() == &ranking.all().back();
  };
  EXPECT_TRUE(leads(0, detail::Form::general, 0, 1));
  EXPECT_FALSE(leads(8, detail::Form::odd, 0, 1));
  EXPECT_TRUE(leads(8, detail::Form::general, 0, 0.5));
  EXPECT_TRUE(leads(8, detail::Form::affine, 0, 0.52));
  EXPECT_TRUE(leads(8, detail::Form::affine, 1, 0.9));
  EXPECT_TRUE(leads(16, detail::Form::general, 0, 0.3));
}

TEST(Ranking, LetsNoNetworkThatLosesHideOneThatWins) {
  detail::Ranking ranking(/*must_have_units=*/false, /*held_out_cells=*/1000);
  ranking.add({.shape = {2, 1, 1, 0}, .criterion = 1});
  ranking.add({.shape = {2, 1, 1, 8}, .criterion = 0.92});
  ranking.add({.shape = {2, 1, 1, 8}, .form = detail::Form::affine, .criterion = 1});
  ASSERT_LT(ranking.all()[2].penalised_criterion(), ranking.all()[1].penalised_criterion());
  EXPECT_EQ(ranking.best(), &ranking.all()[1]);
}

TEST(Ranking, FavoursNoFormOnNewMotions) {
  detail::Ranking ranking(/*must_have_units=*/false, /*held_out_cells=*/1000, /*on_new_motions=*/true);
  ranking.add({.shape = {2, 1, 1, 0}, .criterion = 1});
  ranking.add({.shape = {2, 1, 1, 8}, .criterion = 0.5});
  ranking.add({.shape = {2, 1, 1, 8}, .form = detail::Form::affine, .criterion = 0.52});
  EXPECT_EQ(ranking.best(), &ranking.all()[1]);
}

TEST(Identify, SaysSoWhenTheInputsExplainNothing_Long) {
  Log log = lag_log(600);
  log.action = lag_log(600, 2).action;
  EXPECT_THAT(identify(log, {.hidden = 0}).summary().warnings,
              Contains(HasSubstr("no model that was tried simulates 'y'")));
}

TEST(Identify, FindsTheSameInAnyUnits_Long) {
  Log log = lag_log(400);
  const double error = evaluate_free_run(identify(log, {.hidden = 0}), log).rmse[0];
  for (double& y : log.obs[0]) y = 1e-6 * y + 300;
  for (double& u : log.action[0]) u *= 1e9;
  EXPECT_NEAR(evaluate_free_run(identify(log, {.hidden = 0}), log).rmse[0] / 1e-6, error, error / 100);
}

TEST(Identify, TakesAnglesInDegreesAsInRadians_Long) {
  bench::Specimen specimen = bench::make_specimen("rotor", 0);
  const double error = evaluate_free_run(identify(specimen.training, {2, 0, {"y0"}}), specimen.test).rmse[0];
  for (Log* log : {&specimen.training, &specimen.test}) {
    for (double& angle : log->obs[0]) angle *= 180 / std::numbers::pi;
  }
  const StateSpaceModel model = identify(specimen.training, {.states = 2, .hidden = 0, .degrees = {"y0"}});
  EXPECT_NEAR(evaluate_free_run(model, specimen.test).rmse[0] * std::numbers::pi / 180, error, error / 50);
}

TEST(Identify, ScalesEachChangeByItsTimeStep) {
  const auto uneven = [](std::uint64_t seed) {
    Log log = lag_log(1000, seed);
    log.columns.time = "t";
    detail::Random random({seed}, 1);
    double x = 0, time = 0;
    for (std::size_t row = 0; row < log.rows(); ++row) {
      const double dt = random.uniform(0.05, 0.3);
      log.obs[0][row] = x + kLagNoise * random.normal();
      log.time.push_back(std::exchange(time, time + dt));
      x -= std::expm1(-dt) * (log.action[0][row] - x);
    }
    return log;
  };
  EXPECT_LT(evaluate_free_run(identify(uneven(1), {1, 0}), uneven(2)).rmse[0], noise_bound(kLagNoise, 950));
}

}  // namespace
}  // namespace credence::test
