#pragma once

#include <credence/identify.hpp>

#include <span>
#include <string>

namespace credence::report {

/// A chart of the poles against the unit circle, and their table. Empty for none.
std::string pole_section(std::span<const Pole> poles);

}  // namespace credence::report
