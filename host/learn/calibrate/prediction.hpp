#pragma once

#include "host/learn/calibrate/fit.hpp"
#include "host/model/simulator/calibrated.hpp"

namespace credence::calibration {

/// What is kept of a finished fit, with what its predictions need: whether the simulator can be restarted,
/// and how large its errors are after a warm-up. `u` is the particle of the calibrated values.
Calibrated calibrated_from(const Fit& fit, const Vector& u, CalibrationSummary summary,
                           const SimulatorSpec& simulator, CalibrateOptions options);

}  // namespace credence::calibration
