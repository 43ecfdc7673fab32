// Logs that were made under a controller.
#include <gmock/gmock.h>

#include <complex>
#include <numbers>

#include "bench/identify/loops.hpp"
#include "bench/identify/zoo.hpp"
#include "host/log/feedback.hpp"
#include "host/use/report/page.hpp"
#include "host/use/score/correlation.hpp"
#include "tests/host/learn/identify/plants.hpp"

namespace credence::test {
namespace {

using detail::Feedback;

const IdentifyOptions kLinearOnOneThread{.hidden = 0, .compute = {BackendKind::cpu, 1}};

/// Within four standard errors, as the interval gives them.
void expect_holds(const Interval& interval, double truth) {
  EXPECT_NEAR(interval.value, truth, 4 * (interval.q95 - interval.value) / 1.645);
}

TEST(Feedback, IsFoundInLoopsAndNotInOpenRuns_Long) {
  for (const char* name : {"heater", "upright", "dithered-upright", "pipe"})
    EXPECT_EQ(detail::find_feedback(bench::make_loop(name, 1).log)[0], Feedback::certain) << name;
  for (const char* name : {"dead-time", "integrator", "two-tanks", "gaps"})
    EXPECT_EQ(detail::find_feedback(bench::make_specimen(name, 1).training)[0], Feedback::none) << name;
  Log kept = bench::make_loop("heater", 1).log;
  kept.columns.keep = {"feedback"};
  EXPECT_EQ(detail::find_feedback(kept)[0], Feedback::none);
}

// The upper tenth of the band is empty, so the input's distant past tells of it, and a resonance remembers
// that.
TEST(Feedback, AMultisineIsNotTakenForALoop) {
  constexpr int kPeriod = 4096;
  Log log = lag_log(kPeriod);
  std::ranges::fill(log.action[0], 0);
  detail::Random random({1});
  for (int line = 1; line < 0.45 * kPeriod; ++line) {
    const double phase = random.uniform(0, 2 * std::numbers::pi);
    for (int row = 0; row < kPeriod; ++row)
      log.action[0][row] += std::cos(2 * std::numbers::pi * line * row / kPeriod + phase);
  }
  for (std::size_t row = 0; row < kPeriod; ++row) log.action[0][row] += 0.03 * random.normal();
  std::complex<double> mode;
  for (std::size_t row = 0; row < kPeriod; ++row) {
    log.obs[0][row] += mode.real();
    mode = std::polar(0.995, 2.8) * mode + log.action[0][row];
  }
  // Granger's test alone would be certain.
  EXPECT_EQ(detail::find_feedback(log)[0], Feedback::suspected);
}

TEST(Feedback, AnUnstablePlantKeepsItsPoleAndIsSaidToBeUnstable_Long) {
  const bench::LoopLog loop = bench::make_loop("dithered-upright", 1);
  const StateSpaceModel model = identify(loop.log, kLinearOnOneThread);
  const Interval pole = model.summary().poles.at(0).magnitude;
  expect_holds(pole, loop.pole.value());
  EXPECT_LT(pole.q95 - pole.q05, 0.005);
  EXPECT_LT(bench::step_miss(model, loop.step), 0.05);
  EXPECT_EQ(model.summary().warnings.at(0).kind, "unstable");
  // The noise of a plant that falls over grows by a tenth a row, and the bands follow it.
  const Log other = bench::make_loop("dithered-upright", 2).log;
  for (const int horizon : {1, 10, 25})
    EXPECT_NEAR(model.evaluate_horizon(other, horizon).coverage_90, 0.9, 0.07);
}

TEST(Feedback, TheReportJudgesALoopByItsNextRows_Long) {
  const bench::LoopLog loop = bench::make_loop("dithered-upright", 1);
  const StateSpaceModel model = identify(loop.log, kLinearOnOneThread);
  const report::Findings findings = report::examine(model, loop.log, nullptr, std::nullopt, {});
  EXPECT_NEAR(findings.fan.value().horizon, std::log(100) / std::log(loop.pole.value()), 2);
  // The residuals of the right model are white, where a free run's hardly change from row to row.
  const Fan& ahead = findings.row_ahead.value().fan;
  std::vector<double> residuals;
  std::ranges::transform(ahead.logged, ahead.q50, std::back_inserter(residuals), std::minus{});
  EXPECT_NEAR(detail::lagged_correlation(residuals, residuals, 1)[1], 0, 4 / std::sqrt(ahead.horizon));
  EXPECT_THAT(report::render_page(findings, loop.log, {}, {}), testing::HasSubstr("Next-row RMSE of y"));
}

TEST(Feedback, ADriftingLoadIsNotTakenForThePlant_Long) {
  for (const char* name : {"heater", "thermostat"}) {
    SCOPED_TRACE(name);
    const bench::LoopLog loop = bench::make_loop(name, 1);
    const IdentifySummary summary = identify(loop.log, kLinearOnOneThread).summary();
    EXPECT_TRUE(summary.chosen.predicts);
    EXPECT_EQ(summary.chosen.disturbances, 1);
    const Interval gain = summary.channels.at(0).gain.value();
    expect_holds(gain, loop.gain.value());
    EXPECT_LT(gain.q95 - gain.q05, 0.6);
  }
}

/// A lag with a gain of 1, under a controller. The noise of each of its six sensors has passed through three
/// filters, so predictions need 19 states.
Log smoothed_loop(double dither, std::uint64_t seed) {
  constexpr std::size_t kRows = 2000, kSensors = 6;
  Log log{{.obs = {"a", "b", "c", "d", "e", "f"}, .action = {"u"}},
          std::vector<Signal>(kSensors),
          {{}},
          {},
          {},
          {{0, kRows}}};
  detail::Random random({seed});
  std::array<std::array<double, 3>, kSensors> filters{};
  double x = 0;
  for (std::size_t row = 0; row < kRows; ++row) {
    for (std::size_t j = 0; j < kSensors; ++j) {
      double noise = random.normal();
      for (double& filter : filters[j]) noise = filter += 0.3 * (noise - filter);
      log.obs[j].push_back(x + noise);
    }
    x = 0.8 * x + 0.2 * log.action[0].emplace_back(dither * random.normal() - 3 * log.obs[0][row]);
  }
  return log;
}

TEST(Feedback, NoiseThatNoAffordableModelCanExpressLeadsToShortRunsOnlyIfItIsModest_Long) {
  IdentifyOptions options = kLinearOnOneThread;
  options.effort = 0.01;
  const StateSpaceModel model = identify(smoothed_loop(3, 1), options);
  const ModelStructure chosen = model.summary().chosen;
  EXPECT_FALSE(chosen.predicts);
  EXPECT_GT(chosen.horizon, 0);
  EXPECT_THAT(model.summary().warnings, testing::Contains(testing::Field(&Warning::kind, "feedback")));
  const ModelStructure renewed = identify(model, smoothed_loop(3, 2)).summary().chosen;
  EXPECT_FALSE(renewed.predicts);
  EXPECT_EQ(renewed.horizon, chosen.horizon);

  EXPECT_TRUE(identify(smoothed_loop(0.5, 1), options).summary().chosen.predicts);
  options.states = 1;
  EXPECT_TRUE(identify(smoothed_loop(3, 1), options).summary().chosen.predicts);
}

TEST(Feedback, ADeadTimeIsFound_Long) {
  const Channel channel =
      identify(bench::make_loop("pipe", 1).log, kLinearOnOneThread).summary().channels.at(0);
  EXPECT_NEAR(channel.delay.value, 8, 1);
}

TEST(Feedback, ANonlinearPlantHasItsOpenLoopResponse_Long) {
  const bench::LoopLog loop = bench::make_loop("spring", 1);
  const StateSpaceModel model = identify(loop.log, {.compute = kLinearOnOneThread.compute});
  EXPECT_LT(bench::step_miss(model, loop.step), 0.15);
  EXPECT_GT(bench::step_miss(model.linear_baseline(), loop.step), 0.15);
}

// x ← 0.9 x + 0.1 u + noise under u = −2 y, which any plant with 0.9 − 2 b = 0.7 would also give.
TEST(Feedback, AnExactControllerWithAFixedTargetLeavesThePlantUnknown) {
  Log log = lag_log(600), step = lag_log(100);
  detail::Random random({1});
  double x = 0;
  for (std::size_t row = 0; row < log.rows(); ++row) {
    log.obs[0][row] = x, log.action[0][row] = -2 * x;
    x = 0.7 * x + 0.01 * random.normal();
  }
  const StateSpaceModel model = identify(log, {.states = 1, .hidden = 0});
  EXPECT_FALSE(model.summary().channels.at(0).gain);
  EXPECT_THAT(model.summary().warnings,
              ::testing::Contains(::testing::HasSubstr("cannot tell what 'u' does")));
  for (std::size_t row = 0; row < step.rows(); ++row)
    step.obs[0][row] = 0, step.action[0][row] = row < 50 ? 0 : 0.02;
  EXPECT_GT(model.simulate(step).q95.back(), 0.02);
}

TEST(Feedback, AStateThatIsUpdatedRowByRowPredictsAsWellAsInTraining_Long) {
  const StateSpaceModel model = identify(bench::make_loop("heater", 1).log, {.states = 2, .hidden = 0});
  const Log log = bench::make_loop("heater", 2).log;
  ModelState now = model.state(), next = now;
  double squares = 0, variances = 0;
  for (std::size_t row = 0; row + 1 < log.rows(); ++row) {
    now.update(std::array{log.obs[0][row]}, std::array{log.action[0][row]});
    next = now;
    squares += std::pow(next.step(std::array{log.action[0][row + 1]})[0] - log.obs[0][row + 1], 2);
    variances += std::pow(next.noise_sd()[0], 2);
  }
  // The steady Kalman filter of the true plant misses by 0.0229.
  EXPECT_LT(std::sqrt(squares / 3000), noise_bound(0.0229, 3000));
  EXPECT_NEAR(std::sqrt(variances / squares), 1, 0.15);
}

}  // namespace
}  // namespace credence::test
