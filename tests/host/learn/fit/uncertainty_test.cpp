// On systems whose noise is known, the two kinds of uncertainty mean what they say.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "host/learn/checkpoint/checkpoint.hpp"
#include "kernels/common/random.hpp"
#include "tests/support/samples.hpp"

namespace credence {
namespace {

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

Prediction predict_at(const Posterior& posterior, const std::vector<double>& x) {
  return posterior.predict({.action = x}, test::kCpuDraws);
}

const std::vector<double> kInside{-1.5, -1, -0.5, 0, 0.5, 1, 1.5};

FitOptions mixture_fit(int components, std::size_t steps) {
  FitOptions options = test::brief_fit({16}, steps);
  options.training.components = components;
  options.training.batch = 64;
  return options;
}

/// On ten times the rows, `model_sd` must fall, on average to below `share` of what it was. Two components
/// disagree by a noisy amount, so one step alone may fall less.
void expect_spread_to_fall(std::optional<double> temperature, double share) {
  double first = 0, previous = INFINITY;
  for (const int rows : {200, 2000, 20000}) {
    SCOPED_TRACE(rows);
    FitOptions options = mixture_fit(2, 3000);
    options.training.temperature = temperature;
    const Posterior posterior = fit(test::wave(rows, 0.2, 1), options);
    const Prediction inside = predict_at(posterior, kInside);
    EXPECT_NEAR(mean_of(inside.noise_sd), 0.2, 0.04);
    EXPECT_LT(mean_of(inside.model_sd), previous);
    previous = mean_of(inside.model_sd);
    if (first == 0) first = previous;
    EXPECT_GT(mean_of(predict_at(posterior, {-6, 6}).model_sd), 3 * previous);
  }
  EXPECT_LT(previous, share * share * first);
}

TEST(Uncertainty, NoiseStaysAndModelSpreadFallsAsDataGrows_Long) {
  // The spread goes as √(β / rows): 0.32 at one temperature, and 0.71 where the search takes the next rung.
  expect_spread_to_fall(1, 0.55);
  expect_spread_to_fall(std::nullopt, 0.85);
}

TEST(Uncertainty, NoiseFollowsTheInput_Long) {
  detail::Random random({1, detail::Purpose::simulation});
  ReplayBuffer data(Columns::regression(1, 1));
  for (int row = 0; row < 4000; ++row) {
    const double x = random.uniform(-2, 2);
    data.append(std::array{x}, std::array{x + (0.1 + 0.1 * x * x) * random.normal()});
  }
  const Prediction prediction = predict_at(fit(data, mixture_fit(1, 3000)), kInside);
  for (std::size_t i = 0; i < kInside.size(); ++i) {
    EXPECT_NEAR(prediction.noise_sd[i] / (0.1 + 0.1 * kInside[i] * kInside[i]), 1, 0.2) << kInside[i];
  }
}

TEST(Uncertainty, TheTailsAreLearnedForEachOutput_Long) {
  detail::Random random({1, detail::Purpose::simulation});
  ReplayBuffer data(Columns::regression(1, 2));
  for (int row = 0; row < 4000; ++row)
    data.append(std::array{random.normal()}, std::array{random.student_t(4), random.normal()});
  const Posterior posterior = fit(data, test::brief_fit({}, 6000));
  // The standard error of 1/ν is about 0.02 on this many rows.
  EXPECT_NEAR(1 / posterior.summary().dof[0], 0.25, 0.06);
  EXPECT_LT(1 / posterior.summary().dof[1], 0.06);
  const Prediction prediction = predict_at(posterior, {0});
  EXPECT_NEAR(prediction.noise_sd[0], std::sqrt(2), 0.2);
  EXPECT_NEAR(prediction.noise_sd[1], 1, 0.05);
}

TEST(Mixture, ItsComponentsAreNotSecretlyOne) {
  const ReplayBuffer data = test::wave(300, 0.1, 1);
  const Posterior posterior = fit(data, mixture_fit(2, 3000));
  const auto alone = [&](int component, const std::vector<double>& x) {
    detail::Checkpoint state = detail::checkpoint_of(posterior);
    state.posterior.shares = {component == 0 ? 1.0 : 0.0, component == 1 ? 1.0 : 0.0, 0};
    return predict_at(detail::make_posterior(state), x).mean;
  };
  const auto gap = [&](const std::vector<double>& x) {
    const std::vector<double> first = alone(0, x), second = alone(1, x);
    return std::transform_reduce(first.begin(), first.end(), second.begin(), 0.0, std::plus{},
                                 [](double a, double b) { return std::abs(a - b); }) /
           static_cast<double>(x.size());
  };
  EXPECT_GT(gap({-6, 6}), 5 * gap(kInside));

  // They start apart, and two that are made equal part at once, on the same rows, because their noise
  // differs.
  FitOptions one_step = mixture_fit(2, 1);
  one_step.training.batch = 300;
  detail::Checkpoint twins = detail::checkpoint_of(fit(data, one_step));
  const auto first_weights_differ = [](const detail::MeanField& q) {
    return q.mean[0] != q.mean[q.weights()];
  };
  EXPECT_GT(std::abs(twins.posterior.groups[0].q.mean[0] -
                     twins.posterior.groups[0].q.mean[twins.posterior.model.network.weights]),
            0.1);
  twins.set(0, twins.get(0).select(std::array{0, 0}));
  ASSERT_FALSE(first_weights_differ(twins.posterior.groups[0].q));
  const Posterior stepped =
      fit({detail::make_posterior(twins)}, data, one_step.training, 1, one_step.compute);
  EXPECT_TRUE(first_weights_differ(detail::state_of(stepped).groups[0].q));
}

TEST(Search, WeighsTheLinearComponentByWhatItIsWorth_Long) {
  FitOptions options = mixture_fit(2, 1000);
  options.training.temperature.reset();
  EXPECT_EQ(fit(test::wave(500, 0.1, 1), options).summary().linear_share, 0);

  // A line, and a prior so wide that a network's draws are far from it.
  ReplayBuffer line = test::wave(60, 0.01, 1, -0.01, 0.01);
  options.training.temperature = 25;
  options.training.steps.reset();
  EXPECT_GT(fit(line, options).summary().linear_share, 0.5);
}

TEST(Search, EndsOnAllRowsWithSettingsThatRepeatIt_Long) {
  const ReplayBuffer data = test::wave(200, 0.1, 1);
  FitOptions options = test::brief_fit({8}, 1);
  options.training = {.batch = 16, .components = 1};
  const Posterior chosen = fit(data, options);
  options.training = chosen.summary().training;
  EXPECT_LT(*options.training.temperature, 5);
  EXPECT_EQ(detail::state_of(fit(data, options)).groups[0].q.mean, detail::state_of(chosen).groups[0].q.mean);
}

TEST(MaxEntropy, FarPredictionsApproachTheReferenceAtLittleCost_Long) {
  const ReplayBuffer data = test::wave(1000, 0.1, 1), fresh = test::wave(2000, 0.1, 2);
  FitOptions options = mixture_fit(1, 6000);
  options.model.hidden = {24, 24};
  options.training.temperature = 0.2;
  const double gaussian = evaluate(fit(data, options), fresh, test::kCpuDraws).log_likelihood;
  options.training.prior = Prior::max_entropy;
  const Posterior posterior = fit(data, options);
  EXPECT_GT(evaluate(posterior, fresh, test::kCpuDraws).log_likelihood, gaussian - 0.1);

  double low = 0, high = 0;
  for (std::size_t row = 0; row < data.size(); ++row) {
    low = std::min(low, data[row].targets[0]);
    high = std::max(high, data[row].targets[0]);
  }
  const double reference_sd = high - low;
  const Prediction far = predict_at(posterior, {-20, -8, 8, 20});
  for (std::size_t i = 0; i < far.rows; ++i) {
    EXPECT_NEAR(far.mean[i], (high + low) / 2, 0.5 * reference_sd);
    EXPECT_NEAR(far.noise_sd[i] / reference_sd, 1, 0.25);
  }
}

}  // namespace
}  // namespace credence
