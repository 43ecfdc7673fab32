// Every estimator has the gradient of the ELBO as its expectation.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <numeric>

#include "host/base/options/names.hpp"
#include "host/learn/estimator/trainer.hpp"
#include "kernels/common/random.hpp"
#include "kernels/reference/trial.hpp"

namespace credence::detail {
namespace {

constexpr int kRows = 6;
constexpr double kEntropyWeight = 0.7;
/// A correct mean is further out than this many standard errors once in 16,000 times.
constexpr double kStandardErrors = 4;

/// A mean and its standard error.
class Average {
 public:
  void add(double value) {
    ++count_;
    sum_ += value;
    squares_ += value * value;
  }
  [[nodiscard]] double mean() const { return sum_ / count_; }
  [[nodiscard]] double error() const {
    return std::sqrt(std::abs(squares_ / count_ - mean() * mean()) / count_);
  }

 private:
  double count_ = 0, sum_ = 0, squares_ = 0;
};

struct Problem {
  explicit Problem(const NetworkShape& shape) : network(make_network(shape)) {
    Random random({3, Purpose::simulation});
    const auto uniform = [&](int count, double low, double high) {
      std::vector<float> values(count);
      for (float& value : values) value = static_cast<float>(random.uniform(low, high));
      return values;
    };
    inputs = uniform(kRows * network.inputs, -1, 1);
    targets = uniform(kRows * network.outputs, -2, 2);
    q = {1, uniform(network.weights, -0.7, 0.7), uniform(network.weights, -1.6, -1)};
    state.prior = {uniform(network.weights, -0.5, 0.5), uniform(network.weights, 0.5, 2)};
    state.step_scale.assign(network.weights, 1);
    backend =
        make_cpu_backend({network, std::vector<float>(shape.noise == Noise::known ? network.outputs : 0)});
    backend->write_rows(0, inputs, targets);
    std::iota(rows.begin(), rows.end(), 0);
    if (shape.likelihood == Likelihood::student_t) dof.assign(network.outputs, 4);
  }

  [[nodiscard]] Batch batch() const { return {.size = kRows, .rows = rows, .dof = dof}; }

  /// The estimates for μ, then for log σ.
  std::vector<Average> estimates(Estimator estimator, int particles, int repeats, bool thins = false) {
    std::vector<Average> averages(2 * network.weights);
    Trainer trainer(network);
    const std::array weight{kEntropyWeight};
    for (state.step = 0; state.step < static_cast<std::size_t>(repeats); ++state.step) {
      const Gradient gradient =
          trainer.estimate(*backend, q, state, batch(), {estimator, particles, 1, 0, weight, 0, thins});
      for (int k = 0; k < network.weights; ++k) {
        averages[k].add(gradient.mean[k]);
        averages[network.weights + k].add(gradient.log_sd[k]);
      }
    }
    return averages;
  }

  /// The ELBO from the particles of one key, so that a difference of two has little noise.
  double elbo(const MeanField& at, std::uint32_t key) const {
    std::vector<float> sd;
    for (const float log_sd : at.log_sd) sd.push_back(std::exp(log_sd));
    std::vector<double> sums(512);
    backend->log_likelihood({at.mean, sd, 1, 512, true, {2, Purpose::particles, key}}, batch(), sums);
    return std::accumulate(sums.begin(), sums.end(), 0.0) / 512 -
           kEntropyWeight * kl_divergence(at, state.prior, 0);
  }

  Network network;
  std::vector<float> inputs, targets, dof;
  std::array<std::uint32_t, kRows> rows{};
  MeanField q;
  TrainerState state;
  std::unique_ptr<Backend> backend;
};

/// With unit noise, E[log p] = −½ Σ_b ((y − x·μ)² + x²·σ²) + constant.
std::vector<double> linear_gradient(const Problem& problem) {
  const MeanField& q = problem.q;
  const WeightPrior& prior = problem.state.prior;
  std::vector<double> gradient(6);
  for (int k = 0; k < 3; ++k) {
    const double variance = std::exp(2 * q.log_sd[k]);
    gradient[k] = -kEntropyWeight * prior.precision[k] * (q.mean[k] - prior.mean[k]);
    gradient[3 + k] = -kEntropyWeight * (prior.precision[k] * variance - 1);
    for (int b = 0; b < kRows; ++b) {
      const std::array<double, 3> x{problem.inputs[2 * b], problem.inputs[2 * b + 1], 1};
      gradient[k] +=
          x[k] * (problem.targets[b] - std::inner_product(x.begin(), x.end(), q.mean.begin(), 0.0));
      gradient[3 + k] -= x[k] * x[k] * variance;
    }
  }
  return gradient;
}

std::vector<Average> finite_differences(const Problem& problem) {
  constexpr float kStep = 0.02F;
  const int weights = problem.network.weights;
  std::vector<Average> slopes(2 * weights);
  for (int k = 0; k < 2 * weights; ++k) {
    MeanField up = problem.q, down = up;
    (k < weights ? up.mean : up.log_sd)[k % weights] += kStep;
    (k < weights ? down.mean : down.log_sd)[k % weights] -= kStep;
    for (std::uint32_t key = 0; key < 32; ++key)
      slopes[k].add((problem.elbo(up, key) - problem.elbo(down, key)) / (2 * kStep));
  }
  return slopes;
}

// Four particles, where a baseline that included its own pair would be out by half.
TEST(Estimators, MatchTheClosedFormOfLinearRegression_Long) {
  Problem problem({.inputs = 2, .outputs = 1, .noise = Noise::known});
  const std::vector<double> exact = linear_gradient(problem);
  for (const Estimator estimator : kEstimators) {
    const std::vector<Average> averages =
        problem.estimates(estimator, 4, estimator == Estimator::plain ? 200000 : 20000);
    for (int k = 0; k < 6; ++k) {
      EXPECT_NEAR(averages[k].mean(), exact[k], kStandardErrors * averages[k].error() + 1e-5)
          << name_of(estimator) << k;
      EXPECT_LT(averages[k].error(), 0.1) << "too noisy to show anything: " << name_of(estimator) << k;
    }
  }
}

// A linear model's ∇μ does not depend on σ, so thinning must leave both expectations exact.
TEST(Estimators, ThinnedParticlesStandForTheStepsBetween) {
  Problem problem({.inputs = 2, .outputs = 1, .noise = Noise::known});
  const std::vector<double> exact = linear_gradient(problem);
  const auto estimates = [&](bool thins) { return problem.estimates(Estimator::tangent, 8, 4000, thins); };
  const std::vector<Average> whole = estimates(false);
  EXPECT_EQ(estimates(true).back().mean(), whole.back().mean()) << "σ is not tiny";

  problem.state.step_scale.assign(problem.network.weights, 100);
  const std::vector<Average> thinned = estimates(true);
  EXPECT_GT(thinned.back().error(), 1.5 * whole.back().error());
  EXPECT_LT(thinned.back().error(), 0.03) << "too noisy to show anything";
  for (int k = 0; k < 6; ++k)
    EXPECT_NEAR(thinned[k].mean(), exact[k], kStandardErrors * thinned[k].error() + 1e-5) << k;
}

TEST(Estimators, MatchFiniteDifferencesOnASmallNetwork_Long) {
  const std::array hidden{3, 2};
  Problem problem({2, hidden, 2, Activation::tanh, Likelihood::student_t, Noise::per_input});
  const std::vector<Average> slopes = finite_differences(problem);
  for (const Estimator estimator : kEstimators) {
    const bool plain = estimator == Estimator::plain;
    const std::vector<Average> averages = problem.estimates(estimator, plain ? 2048 : 128, 500);
    double signal = 0, noise = 0;
    for (std::size_t k = 0; k < slopes.size(); ++k) {
      const double error = std::hypot(averages[k].error(), slopes[k].error());
      EXPECT_NEAR(averages[k].mean(), slopes[k].mean(), kStandardErrors * error + 1e-3)
          << name_of(estimator) << k;
      signal += slopes[k].mean() * slopes[k].mean();
      noise += error * error;
    }
    EXPECT_LT(noise, signal / 50) << "too noisy to show anything: " << name_of(estimator);
  }
}

TEST(KlDivergence, IsSummedOverWeights) {
  const WeightPrior prior{{0, 0, 0}, {1, 1, 1}};
  EXPECT_DOUBLE_EQ(kl_divergence({1, {1, 1, 1}, {0, 0, 0}}, prior, 0), 1.5);
  const MeanField apart{3, {1, 1, 1}, {0, 0, 0}};
  EXPECT_DOUBLE_EQ(
      kl_divergence(apart, prior, 0) + kl_divergence(apart, prior, 1) + kl_divergence(apart, prior, 2), 1.5);
}

TEST(Trainer, LeavesTheStateAloneWhenTheGradientIsNotFinite) {
  Problem problem({.inputs = 2, .outputs = 1, .noise = Noise::known});
  problem.backend->write_rows(0, std::array{1e30F, 0.0F}, std::array{0.0F});
  const MeanField before = problem.q;
  const std::array weight{1.0};
  EXPECT_THROW(
      Trainer(problem.network)
          .step(*problem.backend, problem.q, problem.state, problem.batch(), {.entropy_weight = weight}),
      Error);
  EXPECT_EQ(problem.q.mean, before.mean);
  EXPECT_EQ(problem.state.step, 0);
}

}  // namespace
}  // namespace credence::detail
