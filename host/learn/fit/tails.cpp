#include "host/learn/fit/tails.hpp"

#include <algorithm>

#include "kernels/common/density.hpp"

namespace credence::detail {

float improve_dof(float dof, std::span<const float> residuals, double rate) {
  constexpr double kLeastTail = 1.0 / 50, kMostTail = 1 / 2.1, kProbe = 0.01, kLongestStep = 0.2;
  const auto score = [&](double tail) {
    double sum = 0;
    for (const float residual : residuals)
      sum += log_kernel<double>(Likelihood::student_t, 1 / tail, residual, 0);
    return sum / static_cast<double>(residuals.size()) + log_normaliser(Likelihood::student_t, 1 / tail);
  };
  const double tail = 1.0 / dof;
  const double slope = (score(tail + kProbe) - score(tail - kProbe)) / (2 * kProbe);
  if (!std::isfinite(slope)) return dof;  // the step that follows reports the divergence
  // Fisher's information for 1/ν is of the order of 1 over this range, which serves as the curvature.
  const double step = rate * std::clamp(slope, -kLongestStep, kLongestStep);
  return static_cast<float>(1 / std::clamp(tail + step, kLeastTail, kMostTail));
}

}  // namespace credence::detail
