#include <array>
#include <cmath>
#include <numbers>

#include "tests/allocations/counter.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/samples.hpp"

namespace credence {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

/// Uses every part of the transform: an angle, a clock, history, and with history the mixing.
Posterior full_model(std::size_t steps = 300) {
  FitOptions options = test::brief_fit({8, 8}, steps);
  options.model.angles = {"angle"};
  options.model.history = 1;
  return fit(test::swing({.timed = true}), options);
}

constexpr DrawOptions kFewDraws{.count = 3, .compute = test::kOneCpuThread};
constexpr std::array kObs{2.9, 1.5};
constexpr std::array kTorque{1.0};
constexpr std::array kPast{2.83, 1.55, -2.0};

TEST(Draws, AConstantColumnIsHarmless) {
  ReplayBuffer data(Columns::transitions(2, 0));
  for (const double x : {0.0, 1.0, 2.0}) data.append({std::array{x, 5.0}, {}, std::array{1.1 * x + 1, 5.0}});
  const Posterior posterior = fit(data, {.model = {.hidden = {8}}, .compute = test::kOneCpuThread});
  const Prediction both = posterior.predict({.obs = std::array{1.0, 5.0, 1.0, 5.001}}, test::kCpuDraws);
  EXPECT_NEAR(both.mean[0], 2.1, 0.1);
  for (int j = 0; j < 2; ++j) {
    EXPECT_NEAR(both.mean[2 + j], both.mean[j], 0.002);
    EXPECT_NEAR(both.model_sd[2 + j], both.model_sd[j], 0.01);
  }
}

TEST(Draws, AWholeTurnChangesNoPredictedChange) {
  Draws draws(full_model(), kFewDraws);
  const double turns = 20 * std::numbers::pi;
  std::vector<double> turned = draws.outputs({std::array{kObs[0] + turns, kObs[1]}, kTorque});
  for (int d = 0; d < 3; ++d) turned[3 * d] -= turns;
  EXPECT_THAT(turned, Pointwise(DoubleNear(1e-6), draws.outputs({kObs, kTorque})));
}

TEST(Draws, TheChangeScalesWithTheStepAndTheRewardDoesNot) {
  const Posterior posterior = full_model();
  const Prediction usual = posterior.predict({kObs, kTorque}, kFewDraws);
  const Prediction twice = posterior.predict({kObs, kTorque, std::array{0.1}}, kFewDraws);
  EXPECT_NEAR(twice.mean[1] - kObs[1], 2 * (usual.mean[1] - kObs[1]), 1e-12);
  EXPECT_EQ(twice.mean[2], usual.mean[2]);
}

TEST(Draws, ARolloutIsRepeatedPredictionUnderOneDraw) {
  Draws draws(full_model(), kFewDraws);
  const std::array starts{kObs[0], kObs[1], -40.0, 0.5};
  const std::array pasts{kPast[0], kPast[1], kPast[2], -40.02, 0.4, 1.0};
  const std::array actions{1.0, -2.0, 3.0, 0.0, 0.5, -1.0}, dt{0.05, 0.02, 0.04, 0.03, 0.05, 0.06};
  Trajectories trajectories;
  draws.rollout({starts, actions, 2, 3, dt, pasts}, trajectories);
  for (int path = 0; path < 6; ++path) {
    const int d = path / 2, c = path % 2;
    std::array obs{starts[2 * c], starts[2 * c + 1]};
    std::array past{pasts[3 * c], pasts[3 * c + 1], pasts[3 * c + 2]};
    for (int step = 0; step < 3; ++step) {
      const int at = 3 * c + step;
      const std::vector<double> next =
          draws.outputs({obs, std::span(actions).subspan(at, 1), std::span(dt).subspan(at, 1), past});
      for (int j = 0; j < 3; ++j) EXPECT_NEAR(trajectories(d, c, step, j), next[3 * d + j], 1e-4);
      past = {obs[0], obs[1], actions[at]};
      obs = {next[3 * d], next[3 * d + 1]};
    }
  }
}

TEST(Draws, JacobiansMatchFiniteDifferences_Long) {
  Draws draws(full_model(), kFewDraws);
  const std::array dt{0.03};
  const Linearization one = draws.linearize({kObs, kTorque, dt, kPast}, 1),
                      mean = draws.linearize({kObs, kTorque, dt, kPast});
  for (int i = 0; i < 3; ++i) {
    const auto outputs_at = [&](double offset) {
      std::array x{kObs[0], kObs[1], kTorque[0]};
      x[i] += offset;
      return draws.outputs({std::span(x).first(2), std::span(x).last(1), dt, kPast});
    };
    const std::vector<double> up = outputs_at(0.004), down = outputs_at(-0.004), here = outputs_at(0);
    for (int j = 0; j < 3; ++j) {
      const auto slope = [&](int d) { return (up[3 * d + j] - down[3 * d + j]) / 0.008; };
      EXPECT_NEAR(one.value[j], here[3 + j], 1e-5);
      EXPECT_NEAR(i < 2 ? one.by_obs[2 * j + i] : one.by_action[j], slope(1), 1e-3);
      EXPECT_NEAR(i < 2 ? mean.by_obs[2 * j + i] : mean.by_action[j], (slope(0) + slope(1) + slope(2)) / 3,
                  1e-3);
    }
  }
}

TEST(Draws, AControlStepAllocatesNothing) {
  Draws draws(full_model(1), kFewDraws);
  Prediction prediction;
  Trajectories trajectories;
  const auto control_step = [&] {
    draws.predict({kObs, kTorque, {}, kPast}, prediction);
    draws.rollout({.obs = kObs, .actions = kPast, .candidates = 1, .horizon = 3, .noise = true},
                  trajectories);
    return draws.log_likelihood({kObs, kTorque, kObs, 0, 0.05}, kPast);
  };
  const double first = control_step();
  const std::size_t before = test::allocation_count();
  const double second = control_step();
  EXPECT_EQ(test::allocation_count(), before);
  EXPECT_EQ(first, second);
}

TEST(Draws, RefuseBadQuestions) {
  Draws draws(full_model(1), kFewDraws);
  Trajectories trajectories;
  EXPECT_REFUSED(draws.outputs({kPast, kTorque}), "not whole rows of 2");
  EXPECT_REFUSED(draws.outputs({kObs, std::array{std::nan("")}}), "nan in column 'torque'");
  EXPECT_REFUSED(draws.outputs({kObs, kTorque, std::array{-1.0}}), "dt is -1");
  EXPECT_REFUSED(draws.outputs({kObs, kTorque, {}, kObs}), "history has 2 values");
  EXPECT_REFUSED(draws.rollout({kObs, kTorque, 2, 1}, trajectories), "2 candidates");
  EXPECT_REFUSED(draws.linearize({kObs, kTorque}, 3), "draw is 3");
  EXPECT_REFUSED(draws.redraw(fit(test::wave(10, 0.1, 1), test::brief_fit({}, 1)), 1), "same model");
}

}  // namespace
}  // namespace credence
