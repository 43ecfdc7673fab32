#pragma once

#include <functional>

#include "host/learn/calibrate/fit.hpp"

namespace credence::calibration {

/// Steps until the mode is near or no step gains, and tells whether that came within `steps`. `tolerance` is
/// in posterior standard deviations, as the root mean square over the posterior's axes. Before each step,
/// `update_noise` sets the fit's noise from its residuals. The fit's sparsity must have been tested at its
/// first point, and is tested again at each later one.
bool descend(Fit& fit, int steps, double tolerance, const std::function<void()>& update_noise);

}  // namespace credence::calibration
