#include <credence/credence.hpp>

#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "host/model/dynamics.hpp"
#include "kernels/common/random.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/samples.hpp"

namespace credence {
namespace {

Posterior swinging() {
  FitOptions options = test::brief_fit({8, 8}, 300);
  options.model.angles = {test::swing({}).columns().obs[0]};
  options.model.history = 1;
  return fit(test::swing({.timed = true}), options);
}

TEST(NetworkState, StepsItsDrawsAsTheKernelsRollThemOut) {
  const Posterior posterior = swinging();
  const DrawOptions options{8, 3, test::kOneCpuThread};
  const std::array obs{0.3, -1.0, 0.25, -1.1};
  const std::array actions{0.5, -0.5, 1.0, 0.0, -1.0};
  const std::array history{0.3, -1.0, 0.5};
  const std::array dt{0.04};
  Draws draws(posterior, options);
  Trajectories expected;
  draws.rollout({std::span(obs).last(2), std::span(actions).last(4), 1, 4, dt, history}, expected);
  Prediction first;
  draws.predict({std::span(obs).last(2), std::span(actions).subspan(1, 1), dt, history}, first);

  ModelState state = posterior.state(options);
  state.estimate(obs, std::span(actions).first(2), dt);
  for (int step = 0; step < 3; ++step) {
    const std::span<const double> centre = state.step({&actions[2 + step], 1}, dt[0]);
    for (int j = 0; j < 2; ++j) {
      for (int d = 0; d < 8; ++d) EXPECT_NEAR(state.draws()[2 * d + j], expected(d, 0, step, j), 1e-5);
      if (step > 0) continue;
      EXPECT_NEAR(centre[j], first.mean[j], 1e-5);
      EXPECT_NEAR(state.model_sd()[j], first.model_sd[j], 1e-5);
      // Each draw has its own scale and four of the shocks, so the sum is exact only for equal scales.
      EXPECT_NEAR(state.noise_sd()[j] / first.noise_sd[j], 1, 4 / std::sqrt(2 * 32));
    }
  }
}

TEST(NetworkState, IsUnsureOfAnObservationThatWasNeverMeasured) {
  const Posterior posterior = swinging();
  ModelState measured = posterior.state(), blind = measured;
  measured.estimate(std::array{0.1, 0.0}, std::array{0.0});
  blind.estimate(std::array{0.1, std::nan("")}, std::array{0.0});
  measured.step(std::array{0.0}), blind.step(std::array{0.0});
  EXPECT_GT(blind.noise_sd()[1], 5 * measured.noise_sd()[1]);

  Log log = to_log(test::swing({.episodes = 1, .timed = true}));
  log.obs[1][0] = log.obs[1][1] = NAN;
  EXPECT_REFUSED(posterior.simulate(log), "longer warm-up");
  EXPECT_EQ(posterior.free_run(log, {.warm_up = 3}).rows, 98);
}

TEST(NetworkState, TakesTheStepsOfASlowSensor) {
  constexpr int kSpan = 5;
  const double decay = std::pow(0.9, kSpan);
  ReplayBuffer data({.obs = {"y"}, .action = {"u"}});
  detail::Random random({1});
  double y = 0;
  for (int row = 0; row < 400; ++row) {
    const std::array from{y}, u{random.normal()};
    y = decay * y + (1 - decay) * u[0] + 1e-3 * random.normal();
    data.append({.obs = from, .action = u, .next_obs = {&y, 1}, .span = kSpan});
  }
  ModelState state = fit(data, {.model = {.hidden = {}}, .compute = test::kOneCpuThread}).state();
  const std::array push{1.0};
  state.estimate(std::array{0.0}, push);
  const LinearSystem system = state.linearize(push);
  EXPECT_EQ(system.dt, kSpan);
  EXPECT_NEAR(system.a[0], decay, 1e-3);
  for (int row = 1; row <= 3 * kSpan; ++row)
    EXPECT_NEAR(state.step(push)[0], 1 - std::pow(0.9, row), row % kSpan == 0 ? 2e-3 : 0.03);
}

// y'' = u − y, sampled at every tenth row, under actions that last from one sample to the next.
TEST(NetworkState, SpacesASlowSensorsHistoryByItsSamples) {
  constexpr int kSpan = 10, kRows = 3000;
  constexpr double kStep = 0.02;
  Log log{{.obs = {"y"}, .action = {"u"}}, {{}}, {{}}, {}, {}, {{0, kRows}}};
  std::vector<double> truth;
  detail::Random random({1});
  double y = 0, speed = 0, u = 0;
  for (int row = 0; row < kRows; ++row) {
    if (row % kSpan == 0) u = random.normal();
    log.obs[0].push_back(row % kSpan == 0 ? y + 1e-5 * random.normal() : NAN);
    log.action[0].push_back(u);
    truth.push_back(y);
    speed += kStep * (u - y - 0.1 * speed), y += kStep * speed;
  }
  ReplayBuffer data(log.columns);
  for (int row = 0; row + kSpan < kRows; row += kSpan)
    data.append({.obs = {&log.obs[0][row], 1},
                 .action = {&log.action[0][row], 1},
                 .next_obs = {&log.obs[0][row + kSpan], 1},
                 .span = kSpan});
  const Posterior model = fit(data, {.model = {.hidden = {}, .history = 1}, .compute = test::kOneCpuThread});
  EXPECT_EQ(model.warm_up(), 2 * kSpan);
  // A straight line between two samples misses by y'' (kSpan kStep)² / 8, where y'' has an sd of about 1.
  constexpr double kInterpolation = 4 * 0.2 * 0.2 / 8;
  for (const std::size_t start : {1000, 1004, 1009}) {
    const Fan fan = model.replay(log, {&start, 1}, 50, {.draws = {16, 0, test::kOneCpuThread}}).front();
    for (int step = 0; step < 50; ++step) EXPECT_NEAR(fan.q50[step], truth[start + 1 + step], kInterpolation);

    ModelState state = model.state({16, 0, test::kOneCpuThread});
    for (std::size_t row = 950; row <= start; ++row)
      state.update({&log.obs[0][row], 1}, {&log.action[0][row], 1});
    const std::vector<double> actions(log.action[0].begin() + start + 1, log.action[0].begin() + start + 31);
    detail::Forecast forecast;
    detail::forecast_from(state, {actions, 1, 30, 0, /*bands=*/true}, forecast);
    for (int row = 0; row < 30; ++row) {
      EXPECT_NEAR(forecast.centre[row], truth[start + 1 + row], kInterpolation);
      EXPECT_NEAR(state.step({&actions[row], 1})[0], truth[start + 1 + row], kInterpolation);
    }
  }
}

}  // namespace
}  // namespace credence
