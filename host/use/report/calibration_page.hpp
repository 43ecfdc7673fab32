#pragma once

#include <credence/calibrate.hpp>

#include <string>

#include "host/use/report/layout.hpp"

namespace credence::report {

/// `log` is the one that was calibrated on.
std::string render_page(const Calibration& calibration, const Log& log, const Sources& sources);

}  // namespace credence::report
