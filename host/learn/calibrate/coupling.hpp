#pragma once

#include <optional>
#include <vector>

#include "host/learn/calibrate/record.hpp"

namespace credence::calibration {

/// One observation's row of a vector autoregression of the residuals. A disturbance of the machine shows in
/// several sensors in turn, and an autoregression of each alone would count it once for each.
struct Coupling {
  std::vector<int> lags;  ///< by observation: how many of its last samples count
  Vector coefficients;    ///< observation by observation, the latest sample first
  double sd = 1;          ///< of what they leave

  /// Of one cell of a column of residuals, in its standard deviations. Nothing if its past is too short.
  [[nodiscard]] std::optional<double> innovation(const Layout& layout, const double* residuals,
                                                 Index cell) const;
};

/// Nothing, unless the other observations' past tells more of this one than its own last `order` samples do,
/// by `penalty` in deviance for each coefficient. The columns of `residuals` are pooled.
std::optional<Coupling> find_coupling(const Layout& layout, const Matrix& residuals, Index output, int order,
                                      double penalty, double least_sd);

}  // namespace credence::calibration
