#include "host/learn/infer/natural_step.hpp"

#include <cmath>

namespace credence::detail {
namespace {

/// A flat or convex direction counts as this curved, so an sd grows at most fivefold in a step.
constexpr double kLeastCurvature = 1.0 / 25;

}  // namespace

NaturalStep natural_step(const Gaussian& q, const Quadratic& fit, double rate, double radius) {
  // Along the axes of the target's curvature, each coordinate moves by itself.
  const Spectrum spectrum = spectrum_of(Matrix::Identity(q.dim(), q.dim()) - fit.hessian);
  // Sampling error alone spreads the curvatures this far. Trusting it would collapse q in flat directions.
  const double curvature_error = std::sqrt(8 * fit.noise / q.dim());
  const Eigen::ArrayXd curvature = spectrum.values.unaryExpr([&](double value) {
    return curvature_error > 1 && value > 1 ? std::max(value - curvature_error + 1, 1.0)
                                            : std::max(value, kLeastCurvature);
  });
  const Eigen::ArrayXd gradient = multiply(spectrum.axes.transpose(), fit.gradient);
  Eigen::ArrayXd precision, shift;
  const auto kl_at = [&](double r) {
    precision = 1 + r * (curvature - 1);
    shift = r * gradient / precision;
    return (precision.inverse() - 1 + precision.log() + shift.square()).sum() / 2;
  };

  if (kl_at(rate) > radius) {
    double low = 1e-100, high = rate;
    while (high > 1.001 * low) {
      const double middle = std::sqrt(low * high);
      (kl_at(middle) > radius ? high : low) = middle;
    }
    rate = low;
  }
  const double kl = kl_at(rate);
  return {q.moved(multiply(spectrum.axes, shift.matrix()), {precision, spectrum.axes}), kl,
          (precision * shift.square()).sum() / 2};
}

}  // namespace credence::detail
