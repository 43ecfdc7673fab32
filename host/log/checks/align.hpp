#pragma once

#include "host/log/checks/file_log.hpp"

// Signals at different rates. An action is held from one sample to the next; an observation is only ever
// moved to a row that is near its own time.
namespace credence::io::detail {

/// Whether a signal is blank between its samples as a rule, and not just here and there.
bool is_intermittent(const Signal& signal);
bool has_several_rates(FileLog& log);

/// Gives the log a row for each sample of its fastest observation, or of an action that is logged in step
/// with that and faster. Throws InputError if that needs a clock and there is none.
void align(FileLog& log);

/// Keeps only the rows at which the slowest observation was measured, and gives how many rows each then
/// stands for. Does nothing, and gives nothing, unless an observation is held or intermittent.
std::vector<int> keep_measured_rows(FileLog& log);

}  // namespace credence::io::detail
