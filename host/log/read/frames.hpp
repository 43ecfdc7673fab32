#pragma once

#include "host/log/checks/file_log.hpp"

// Rows that the caller's own reader gives. Each call gives nothing if that reader leaves the path alone.
namespace credence::io::detail {

std::optional<FileLog> read_frame(const std::filesystem::path& path, ReadOptions options);
std::optional<Listing> list_frame(const std::filesystem::path& path, const ReadOptions& options);

}  // namespace credence::io::detail
