#pragma once

#include "host/base/algebra/dense.hpp"

namespace credence::detail {

/// q(u) with u = mean + factor · ε. "Whitened" means measured in ε.
struct Gaussian {
  Vector mean;
  Matrix factor;
  Matrix inverse;  ///< of the factor
  double log_det = 0;

  static Gaussian diagonal(const Vector& mean, const Vector& sd);

  [[nodiscard]] Eigen::Index dim() const { return mean.size(); }
  [[nodiscard]] Matrix color(const Matrix& epsilon) const;
  [[nodiscard]] Matrix whiten(const Matrix& u) const;

  /// The Gaussian with this whitened mean and precision. Its ε is not rotated against this one's, so whitened
  /// quantities of successive steps can be compared.
  [[nodiscard]] Gaussian moved(const Vector& shift, const Spectrum& precision) const;
  [[nodiscard]] Gaussian widened(double ratio) const;
  /// The same distribution with a triangular factor, so that ε_j follows parameter j.
  [[nodiscard]] Gaussian triangular() const;
};

/// log N(ε; 0, I) of each column.
Vector standard_log_density(const Matrix& epsilon);

/// Whether the mean of either lies in the bulk of the other.
bool same_mode(const Gaussian& first, const Gaussian& second);

}  // namespace credence::detail
