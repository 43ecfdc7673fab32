#pragma once

#include <optional>

#include "host/model/simulator/whitening.hpp"

namespace credence::calibration {

/// Nothing, unless the other observations' past tells more of this one than its own last `order` samples do,
/// by `penalty` in deviance for each coefficient. The columns of `residuals` are pooled.
std::optional<Coupling> find_coupling(const Layout& layout, const Matrix& residuals, Index output, int order,
                                      double penalty, double least_sd);

}  // namespace credence::calibration
