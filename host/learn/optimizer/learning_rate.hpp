#pragma once

#include <credence/options.hpp>

#include <cmath>
#include <cstddef>
#include <numbers>

namespace credence::detail {

/// The share of the peak learning rate at a step of a run: half a cosine, from 1 down to nearly 0.
inline double rate_share(std::size_t step, std::size_t steps) {
  return (1 + std::cos(std::numbers::pi * static_cast<double>(step) / static_cast<double>(steps))) / 2;
}

/// The same for Adam. Under the other optimisers a straight line learned more, in runs of 30 to 1,500 steps.
inline double rate_share(std::size_t step, std::size_t steps, Optimizer optimizer) {
  if (optimizer == Optimizer::adam) return rate_share(step, steps);
  return 1 - static_cast<double>(step) / static_cast<double>(steps);
}

}  // namespace credence::detail
