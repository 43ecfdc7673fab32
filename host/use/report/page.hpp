#pragma once

#include <string>

#include "host/use/report/findings.hpp"
#include "host/use/report/layout.hpp"
#include "host/use/report/simulation_findings.hpp"

namespace credence::report {

std::string render_page(const Findings& findings, const Sources& sources);
std::string render_page(const SimulationFindings& findings, const Sources& sources);

}  // namespace credence::report
