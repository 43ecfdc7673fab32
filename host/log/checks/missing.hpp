#pragma once

#include "host/log/checks/file_log.hpp"

// Cells without a value.
namespace credence::io::detail {

/// Warns of each column's missing cells. Throws InputError for a column that has no others.
void report_missing(FileLog& log);

/// Removes the rows that have no time, and those that only hold signals which are not used.
void remove_untimed_rows(FileLog& log, bool end_episodes);

/// Throws InputError, with its place, for the first input that is missing.
void require_whole_inputs(FileLog& log);

}  // namespace credence::io::detail
