#pragma once

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// Marks as missing the few values that lie far beyond an empty gap from all the rest, as error codes do.
void remove_outliers(FileLog& log, unsigned threads);

}  // namespace credence::io::detail
