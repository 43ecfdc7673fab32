#pragma once

#include "host/learn/infer/quadratic.hpp"

namespace credence::detail {

struct NaturalStep {
  Gaussian q;
  double kl = 0;          ///< KL[new ‖ old]
  double mean_shift = 0;  ///< ½ |Δmean|², whitened by the new q
};

/// Follows the natural gradient at the highest rate up to `rate` that keeps KL[new ‖ old] within `radius`.
/// A rate of 1 lands on a Gaussian target at once.
NaturalStep natural_step(const Gaussian& q, const Quadratic& fit, double rate, double radius);

}  // namespace credence::detail
