#pragma once

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// At least one log, for checked_logs.hpp.
std::vector<FileLog> read_unchecked(std::span<const std::filesystem::path> paths, ReadOptions options);

}  // namespace credence::io::detail
