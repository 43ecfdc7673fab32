#pragma once

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// A step is a gap beyond this many usual steps. A late cycle in the DFKI pendulum logs takes up to 4.7.
inline constexpr double kGapRatio = 5;

/// The median of the steps that stay within an episode; 0 if there are none.
double usual_step(const Log& log);

/// Where rows were measured at an even rate and stamped when they arrived, gives them even times.
void even_out_clock(FileLog& log);

/// Ends an episode at a gap in time, and where the clock does not advance.
void end_at_clock_breaks(FileLog& log, bool loses_rows);

/// Warns of a clock that counts days.
void warn_of_days(FileLog& log);

/// Throws InputError if two files, or a file and a model with this step, must count time in different units.
void compare_clocks(std::span<const FileLog> logs, double model_step, std::vector<Warning>& warnings);

}  // namespace credence::io::detail
