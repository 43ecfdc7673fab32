#pragma once

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// Warns of an observation that wraps or flips in a way that the options do not declare. Gives each declared
/// quaternion one sign through an episode, with a positive w at its start.
void check_angles(FileLog& log, const CheckOptions& options);

}  // namespace credence::io::detail
