#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/common/noise.hpp"

namespace credence::detail {

/// Components that share one network, each q(θ) = N(μ, diag σ²). Vectors are components × weights.
struct MeanField {
  int components = 0;
  std::vector<float> mean;
  std::vector<float> log_sd;

  [[nodiscard]] std::size_t weights() const { return components == 0 ? 0 : mean.size() / components; }

  /// θ = μ + σ∘ε, with the ε that a back end gives this stream.
  void draw(const NoiseKey& key, int component, int stream, std::span<float> theta) const;
  /// θ = μ + σ∘z of the first component, for particles × weights values of z.
  void place(std::span<const double> z, std::span<float> theta) const;
};

/// Each component's p0(θ), components × weights. A precision of 0 is uniform.
struct WeightPrior {
  std::vector<float> mean;
  std::vector<float> precision;
};

/// KL[q ‖ p0] of one component, summed over its weights. A uniform prior counts as a density of 1.
double kl_divergence(const MeanField& q, const WeightPrior& prior, int component);

}  // namespace credence::detail
