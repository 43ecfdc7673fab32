#pragma once

#include <cmath>

#include "kernels/common/random.hpp"

namespace credence::detail {

/// The standard normal that follows `last` in a correlated sequence. Independent pushes cancel out: they
/// seldom build up speed, in a candidate plan or in a random episode.
inline double next_action_noise(double last, Random& random) {
  constexpr double kCorrelation = 0.8;
  return kCorrelation * last + std::sqrt(1 - kCorrelation * kCorrelation) * random.normal();
}

}  // namespace credence::detail
