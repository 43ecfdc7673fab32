#pragma once

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// Finds the angles, counters and quaternions that wrap or flip and that the columns do not declare, and does
/// with them what `Use` says. Unwraps the counters.
void check_wraps(FileLog& log);

/// Gives each of the columns' quaternions one sign through an episode, with a positive w at its start.
void undo_flips(FileLog& log);

}  // namespace credence::io::detail
