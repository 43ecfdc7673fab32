#pragma once

#include <string>

#include "host/use/report/findings.hpp"

namespace credence::report {

/// The drawn run against the log and, where free runs were scored, its residuals. Needs `findings.fan`.
std::string run_sections(const Findings& findings, const Log& log);

/// The longest stride, up to that which draws the whole run, over which one output still moves smoothly.
std::size_t smooth_stride(const Fan& fan, std::size_t output);

}  // namespace credence::report
