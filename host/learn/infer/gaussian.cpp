#include "host/learn/infer/gaussian.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace credence::detail {

Gaussian Gaussian::diagonal(const Vector& mean, const Vector& sd) {
  return {mean, sd.asDiagonal(), sd.cwiseInverse().asDiagonal(), sd.array().log().sum()};
}

Matrix Gaussian::color(const Matrix& epsilon) const { return multiply(factor, epsilon).colwise() + mean; }

Matrix Gaussian::whiten(const Matrix& u) const { return multiply(inverse, u.colwise() - mean); }

Gaussian Gaussian::moved(const Vector& shift, const Spectrum& precision) const {
  const auto power = [&](double exponent) {
    const Vector values = precision.values.array().pow(exponent);
    return multiply(precision.axes * values.asDiagonal(), precision.axes.transpose());
  };
  return {color(shift), multiply(factor, power(-0.5)), multiply(power(0.5), inverse),
          log_det - precision.values.array().log().sum() / 2};
}

Gaussian Gaussian::widened(double ratio) const {
  return {mean, factor * ratio, inverse / ratio, log_det + dim() * std::log(ratio)};
}

Gaussian Gaussian::triangular() const {
  const Matrix rotation = triangular_rotation(factor);
  return {mean, multiply(factor, rotation), multiply(rotation.transpose(), inverse), log_det};
}

Vector standard_log_density(const Matrix& epsilon) {
  const double constant = epsilon.rows() * std::log(2 * std::numbers::pi);
  return -(epsilon.colwise().squaredNorm().array() + constant) / 2;
}

bool same_mode(const Gaussian& first, const Gaussian& second) {
  const double distance =
      std::min(first.whiten(second.mean).squaredNorm(), second.whiten(first.mean).squaredNorm());
  // A χ² of `dim` degrees has this mean, and the margin is about four of its sds.
  return distance <= first.dim() + 6 * std::sqrt(first.dim());
}

}  // namespace credence::detail
