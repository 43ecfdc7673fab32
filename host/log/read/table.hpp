#pragma once

#include "host/log/checks/file_log.hpp"
#include "host/log/read/records.hpp"

namespace credence::io::detail {

/// As ReadOptions::threads describes.
unsigned reading_threads(const ReadOptions& options);

/// Reads delimited text in one pass. Throws InputError, with the line and column where they apply.
FileLog read_table(BlockStream stream, const ReadOptions& options);

/// `time` names the clock, or is empty to have it guessed.
Listing list_table(BlockStream stream, const std::string& time);

}  // namespace credence::io::detail
