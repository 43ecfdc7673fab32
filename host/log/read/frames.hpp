#pragma once

#include "host/log/checks/file_log.hpp"

// Rows that the caller's own reader gives.
namespace credence::io::detail {

/// The names of all the columns.
std::vector<std::string> names_in(const Columns& columns);

/// A log, or one for each sheet that has the columns. Nothing if that reader leaves the path alone.
std::vector<FileLog> read_frame(const std::filesystem::path& path, ReadOptions options);
std::optional<Listing> list_frame(const std::filesystem::path& path, const ReadOptions& options);

/// From the JSON in which the Python package describes a frame, or the InputError to throw. `fill` is given
/// each array's values in turn, and then its ids.
Frame decode_frame(std::string_view json, const std::function<void(std::span<double>)>& fill);

}  // namespace credence::io::detail
