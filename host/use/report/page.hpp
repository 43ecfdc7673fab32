#pragma once

#include <string>

#include "host/use/report/findings.hpp"
#include "host/use/report/layout.hpp"

namespace credence::report {

/// `log` and `options` are those that were examined.
std::string render_page(const Findings& findings, const Log& log, const RunOptions& options,
                        const Sources& sources);

}  // namespace credence::report
