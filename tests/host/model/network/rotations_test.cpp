#include <credence/credence.hpp>

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <numbers>
#include <random>

#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace credence::test {
namespace {

FitOptions briefly(ModelOptions model, std::size_t steps) {
  return {.model = std::move(model),
          .training = {.steps = steps, .components = 1, .temperature = 0.01},
          .seed = 1};
}

/// A heading that u turns, and that a crosswind pulls aside.
ReplayBuffer headings(double turn) {
  ReplayBuffer data({.obs = {"heading"}, .action = {"u"}});
  std::mt19937_64 engine(1);
  for (double angle = 0; data.size() < 400;) {
    const double u = std::uniform_real_distribution<double>(0, 1)(engine);
    const double next =
        angle + 0.2 * u + 0.05 * std::sin(angle) + std::normal_distribution<double>(0, 0.002)(engine);
    const auto logged = [&](double radians) {
      return std::remainder(radians / (2 * std::numbers::pi), 1) * turn;
    };
    data.append({std::array{logged(angle)}, std::array{u}, std::array{logged(next)}});
    angle = next;
  }
  return data;
}

TEST(Degrees, GiveTheModelOfRadiansInAnotherUnit) {
  constexpr double kDegree = std::numbers::pi / 180;
  const ReplayBuffer in_radians = headings(2 * std::numbers::pi), in_degrees = headings(360);
  const Posterior radians =
      fit(in_radians, briefly({.hidden = {}, .angles = {"heading"}, .history = 1}, 200));
  const Scratch scratch;
  fit(in_degrees, briefly({.hidden = {}, .history = 1, .degrees = {"heading"}}, 200))
      .save(scratch.path("model"));
  const Posterior degrees = Posterior::load(scratch.path("model"));

  const double error = evaluate(degrees, in_degrees).rmse[0] * kDegree;
  EXPECT_LT(error, 0.003);
  EXPECT_NEAR(error, evaluate(radians, in_radians).rmse[0], 1e-5);
  const std::vector<double> actions(60, 0.8);
  Trajectories by_radians, by_degrees;
  Draws(radians).rollout({.obs = std::array{170 * kDegree}, .actions = actions, .horizon = 60}, by_radians);
  Draws(degrees).rollout({.obs = std::array{170.0}, .actions = actions, .horizon = 60}, by_degrees);
  EXPECT_GT(by_degrees(0, 0, 59, 0), 360);
  EXPECT_NEAR(by_degrees(0, 0, 59, 0) * kDegree, by_radians(0, 0, 59, 0), 1e-3);
  EXPECT_NEAR(Draws(degrees).linearize({std::array{60.0}, std::array{0.5}}).by_obs[0],
              Draws(radians).linearize({std::array{60 * kDegree}, std::array{0.5}}).by_obs[0], 1e-3);
  EXPECT_REFUSED(fit(in_degrees, briefly({.angles = {"heading"}, .degrees = {"heading"}}, 1)),
                 "radians and as in degrees");
}

using Attitude = std::array<double, 4>;

/// Turns about one axis, with the observations in the order x, y, z, w.
Attitude attitude(double angle, double sign = 1) {
  const double sine = sign * std::sin(angle / 2);
  return {2 * sine / 7, 3 * sine / 7, 6 * sine / 7, sign * std::cos(angle / 2)};
}

ReplayBuffer attitudes(bool flips) {
  ReplayBuffer data({.obs = {"x", "y", "z", "w"}, .action = {"rate"}});
  std::mt19937_64 engine(1);
  const auto logged = [&](double angle) {
    return attitude(angle, flips && std::cos(angle / 2) < 0 ? -1 : 1);
  };
  for (double angle = 0; data.size() < 600;) {
    const double rate = std::uniform_real_distribution<double>(0.1, 0.3)(engine);
    data.append({logged(angle), std::array{rate}, logged(angle + rate)});
    angle += rate;
  }
  return data;
}

TEST(Quaternion, GivesOneResultWithAndWithoutFlips) {
  const FitOptions options = briefly({.hidden = {16}, .history = 1, .quaternion = {"w", "x", "y", "z"}}, 300);
  const Scratch scratch;
  fit(attitudes(true), options).save(scratch.path("flips"));
  const Posterior model = Posterior::load(scratch.path("flips"));
  EXPECT_EQ(evaluate(model, attitudes(true)).rmse,
            evaluate(fit(attitudes(false), options), attitudes(false)).rmse);

  // From either sign, through the angle at which w turns negative.
  Draws draws(model);
  const std::vector<double> rates(20, 0.2);
  for (const double sign : {1, -1}) {
    const Attitude start = attitude(2, sign), before = attitude(1.8, -sign);
    const std::array history{before[0], before[1], before[2], before[3], 0.2};
    Trajectories ahead;
    draws.rollout({.obs = start, .actions = rates, .horizon = 20, .history = history}, ahead);
    const Inputs question{.obs = start, .action = std::span(rates).first(1), .history = history};
    const Prediction next = model.predict(question);
    const Linearization slopes = draws.linearize(question);
    for (int part = 0; part < 4; ++part) {
      EXPECT_NEAR(next.mean[part], attitude(2.2, sign)[part], 0.003);
      EXPECT_NEAR(slopes.by_action[part], (attitude(2.21, sign)[part] - attitude(2.19, sign)[part]) / 0.02,
                  0.1);
      EXPECT_NEAR(ahead(0, 0, 19, part), attitude(6, sign)[part], 0.03);
    }
  }
  EXPECT_REFUSED(fit(attitudes(true), briefly({.quaternion = {"w", "x", "y"}}, 1)), "four columns");
}

}  // namespace
}  // namespace credence::test
