#pragma once

#include <credence/warning.hpp>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/base/console/progress_line.hpp"

namespace credence::cli {

/// To standard output. Throws Error if it cannot all be written.
void write_output(std::string_view text);

/// A line to standard error, in place of the progress line if one is showing.
void say(std::string_view line);
/// Prints a warning, and keeps it for the result.
void warn(const Warning& warning);
void warn(std::span<const Warning> warnings);

/// All that this process has printed, in order.
std::span<const Warning> warnings_so_far();

/// Indented lines with their cells in columns: the first to the left, and the others to the right.
std::string align(const std::vector<std::vector<std::string>>& rows);

/// On standard error.
console::ProgressLine make_progress_line();

}  // namespace credence::cli
