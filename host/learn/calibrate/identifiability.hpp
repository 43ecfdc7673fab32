#pragma once

#include "host/learn/calibrate/fit.hpp"

// What the log determines, and what only the bounds do.
namespace credence::calibration {

Estimate summarise(std::string name, const Vector& draws);

/// Sets each parameter's `identified`, and adds the combinations and the warnings of the kinds
/// `unidentified` and `bound`. The parameters must have their draws, and the fit its Jacobian at the mode.
void judge_parameters(const Fit& fit, CalibrationSummary& calibration);

}  // namespace credence::calibration
