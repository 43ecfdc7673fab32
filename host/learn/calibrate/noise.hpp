#pragma once

#include <span>
#include <vector>

#include "host/learn/calibrate/coupling.hpp"

namespace credence::calibration {

/// A stationary autoregression of one observation's residuals, from one logged sample to the next.
struct Autoregression {
  /// For each order from 0: the coefficients of the last samples, the latest first, and the standard
  /// deviation of what they leave. The lower orders serve the first samples of a series.
  std::vector<std::vector<double>> coefficients{{}};
  std::vector<double> sd{1.0};

  /// What the earlier samples leave of sample `t`, in its standard deviations.
  [[nodiscard]] double innovation(std::span<const double> series, std::size_t t) const;
  /// The variance of a long mean, over that of independent samples.
  [[nodiscard]] double correlation_time() const;
};

/// The likelihood of residuals, as the map that makes them independent standard normals.
struct Noise {
  std::vector<Autoregression> outputs;
  Vector widening;  ///< by observation: the factor on its variance
  std::vector<std::optional<Coupling>>
      couplings;       ///< by observation, in place of its autoregression; or empty
  Matrix correlation;  ///< of the innovations within a row; empty: none

  /// Each column holds a value for every cell, and 0 where none was logged.
  void whiten(const Layout& layout, Matrix& residuals) const;
};

/// By observation: the root mean square of residuals, which is never quite 0.
Vector rms_of(const Record& record, const Layout& layout, const Vector& residuals);
/// The geometric mean of that over the samples, as a share of the observations' standard deviations.
double relative_error(const Record& record, const Layout& layout, const Vector& residuals);
/// The correlation of an observation's residual with the one before it.
double successive_correlation(const Layout& layout, const Vector& residuals, Index output);

/// Weights each observation by the size of its residuals and their correlation time. Its mode is the least
/// squares of the simulation's own errors, however slowly those vary.
Noise tempered_noise(const Record& record, const Layout& layout, const Vector& residuals);

/// An autoregression for each observation, with the others' past where that helps, and the correlation
/// between their innovations. The columns of `residuals` are draws of the same residuals, and are pooled.
Noise autoregressive_noise(const Record& record, const Layout& layout, const Matrix& residuals);

}  // namespace credence::calibration
