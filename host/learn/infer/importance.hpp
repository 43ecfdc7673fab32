#pragma once

#include "host/learn/infer/approximation.hpp"
#include "host/learn/infer/target.hpp"

namespace credence::detail {

/// Draws that stand for the posterior, and how well q does.
struct ImportanceSample {
  Matrix u;
  Vector weights;         ///< they sum to 1
  bool weighted = false;  ///< false: equal weights on the draws of q that did not fail
  double elbo = 0;
  double pareto_k = 0;
};

/// Weights `draws` draws of q by p/q. Where those weights are uneven, it draws again from wider proposals
/// that match the weighted moments, for as long as the evaluations stay within `limit`.
ImportanceSample importance_sample(Target& target, const Approximation& q, int draws, std::uint64_t limit);

/// The places of `draws` equally weighted draws among weights that sum to 1, by systematic resampling.
std::vector<std::size_t> resample(std::span<const double> weights, int draws, Random& random);

}  // namespace credence::detail
