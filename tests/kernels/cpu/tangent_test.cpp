// That `tangent` is a control variate: it changes the variance of the gradient, and not its expectation.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/reference/reference.hpp"
#include "kernels/reference/trial.hpp"

namespace credence::detail {
namespace {

/// ∇μ, then ∇log σ, then the mean w, of one component.
std::vector<float> estimate_once(Backend& backend, Estimator estimator, const Particles& particles,
                                 const Batch& batch) {
  const std::size_t weights = particles.mean.size();
  std::vector<float> all(2 * weights);
  double mean_w[1] = {};
  backend.gradient(estimator, particles, batch, {},
                   {std::span(all).first(weights), std::span(all).last(weights), mean_w});
  all.push_back(static_cast<float>(mean_w[0]));
  return all;
}

struct Average {
  std::vector<double> mean;
  std::vector<double> variance;  ///< of the mean
};

/// Over independent estimates, each from the trial's number of particles.
Average average_of(const Trial& trial, Estimator estimator) {
  constexpr int kRepeats = 200;
  const auto backend = make_cpu_backend(trial.setup);
  backend->write_rows(0, trial.inputs, trial.targets);
  Average average{std::vector<double>(2 * trial.mean.size() + 1),
                  std::vector<double>(2 * trial.mean.size() + 1)};
  Particles particles = trial.particles(true);
  particles.key.seed += static_cast<int>(estimator);
  for (int repeat = 1; repeat <= kRepeats; ++repeat, ++particles.key.step) {
    const std::vector<float> one = estimate_once(*backend, estimator, particles, trial.batch(1));
    for (std::size_t k = 0; k < one.size(); ++k) {
      const double surprise = one[k] - average.mean[k];
      average.mean[k] += surprise / repeat;
      average.variance[k] += surprise * (one[k] - average.mean[k]) / (kRepeats * (kRepeats - 1));
    }
  }
  return average;
}

/// The largest gap, in standard errors.
double largest_gap(const Average& a, const Average& b, std::size_t first, std::size_t count) {
  double largest = 0;
  for (std::size_t k = first; k < first + count; ++k) {
    const double gap = std::abs(a.mean[k] - b.mean[k]);
    largest = std::max(largest, gap == 0 ? 0 : gap / std::sqrt(a.variance[k] + b.variance[k]));
  }
  return largest;
}

Trial with_sd_times(Trial trial, float factor) {
  for (float& sd : trial.sd) sd *= factor;
  return trial;
}

// Of the 2,000 values compared, one passes 5 standard errors by chance with a probability of about 0.002.
TEST(Tangent, HasTheExpectationOfTheOtherEstimators_Long) {
  const TrialShape shapes[] = {
      {.inputs = 2, .hidden = {4, 3, 3}, .outputs = 2},
      {.inputs = 2, .hidden = {5, 4}, .outputs = 2, .activation = Activation::relu, .noise = Noise::constant},
      {.inputs = 2,
       .hidden = {4},
       .outputs = 1,
       .activation = Activation::tanh,
       .likelihood = Likelihood::gaussian,
       .noise = Noise::known},
      {.hidden = {}}};
  for (TrialShape shape : shapes) {
    shape.components = 1, shape.particles = 400, shape.rows = 6;
    const Trial trial = with_sd_times(Trial(shape), 3);
    const Average tangent = average_of(trial, Estimator::tangent);
    for (const Estimator other : {Estimator::pathwise, Estimator::per_unit})
      EXPECT_LT(largest_gap(tangent, average_of(trial, other), 0, tangent.mean.size()), 5)
          << shape.hidden.size();

    // The bound has power: it tells these particles from slightly narrower ones, in each layer's ∇μ.
    const Average narrower = average_of(with_sd_times(trial, 0.7F), Estimator::pathwise);
    for (int l = 0; l <= trial.setup.network.depth; ++l) {
      const Layer& layer = trial.setup.network.layers[l];
      EXPECT_GT(largest_gap(tangent, narrower, layer.offset, layer.weights()), 7)
          << shape.hidden.size() << ", layer " << l;
    }
  }
}

// What is left of the log-likelihood is of second order in σ, and a pair cancels that in ∇μ.
TEST(Tangent, HasAVarianceThatVanishesWithSigma_Long) {
  const Trial trial({.components = 1, .particles = 4, .rows = 64});
  const auto variance = [&](Estimator estimator, float factor) {
    const Average average = average_of(with_sd_times(trial, factor), estimator);
    return std::accumulate(average.variance.begin(), average.variance.begin() + std::ssize(trial.mean), 0.0);
  };
  EXPECT_LT(variance(Estimator::tangent, 1), variance(Estimator::per_unit, 1) / 10);
  EXPECT_LT(variance(Estimator::tangent, 0.25F), variance(Estimator::tangent, 1) / 100);  // σ⁴ gives 1/256
}

TEST(Tangent, TakesTheMeanNetworkForNegligibleParticles) {
  for (TrialShape shape : {TrialShape{.hidden = {9, 5, 4}},
                           {.hidden = {6}, .noise = Noise::constant},
                           {.hidden = {6}, .likelihood = Likelihood::gaussian, .noise = Noise::known},
                           {.hidden = {}}}) {
    shape.components = 1, shape.particles = 4, shape.rows = 300;
    const Trial trial(shape), at_mean = with_sd_times(trial, 1e-7F);
    const auto backend = make_cpu_backend(trial.setup), reference = make_reference_backend(trial.setup);
    backend->write_rows(0, trial.inputs, trial.targets);
    reference->write_rows(0, trial.inputs, trial.targets);
    Particles particles = trial.particles(true);
    const std::vector<float> drawn = estimate_once(*backend, Estimator::tangent, particles, trial.batch(1));
    particles.negligible = true;
    const std::vector<float> found = estimate_once(*backend, Estimator::tangent, particles, trial.batch(1));
    const std::vector<float> wanted =
        estimate_once(*reference, Estimator::pathwise, at_mean.particles(true), trial.batch(1));
    const float largest = std::ranges::max(wanted);
    for (std::size_t k = 0; k < found.size(); ++k) EXPECT_NEAR(found[k], wanted[k], 1e-5 * largest) << k;
    EXPECT_EQ(estimate_once(*backend, Estimator::tangent, trial.particles(true), trial.batch(1)), drawn);
  }
}

TEST(Tangent, GivesARowTheSameNoiseInAnySliceOfItsBatch) {
  const Trial trial({.components = 1, .particles = 2, .rows = 50, .extras = false});
  const auto backend = make_cpu_backend(trial.setup);
  backend->write_rows(0, trial.inputs, trial.targets);
  const auto slice = [&](int first, int size) {
    const Batch batch{
        .size = size, .rows = std::span(trial.rows).subspan(first, size), .dof = trial.dof, .first = first};
    return estimate_once(*backend, Estimator::tangent, trial.particles(true), batch);
  };
  const std::vector<float> whole = slice(0, 50), head = slice(0, 13), tail = slice(13, 37);
  for (std::size_t k = 0; k < whole.size(); ++k)
    EXPECT_NEAR(whole[k], head[k] + tail[k], 1e-4 * (1 + std::abs(whole[k]))) << k;
}

}  // namespace
}  // namespace credence::detail
