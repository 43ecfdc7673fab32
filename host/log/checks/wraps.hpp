#pragma once

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// Throws InputError if four columns that are declared to be a quaternion do not have a length of 1.
void require_unit_quaternions(const FileLog& log);

/// Finds the angles, counters and quaternions that wrap or flip and that the columns do not declare, and does
/// with them what `Use` says. Unwraps the counters.
void check_wraps(FileLog& log);

/// Gives each of the columns' quaternions one sign through an episode, with a positive w at its start.
void undo_flips(FileLog& log);

}  // namespace credence::io::detail
