#pragma once

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// Where a sensor is slower than the logger, which repeats its last value, marks the repeats as missing.
void remove_held_values(FileLog& log);

}  // namespace credence::io::detail
