#pragma once

#include "host/learn/calibrate/coupling.hpp"

namespace credence::calibration {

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
