#pragma once

#include <credence/io.hpp>

#include <utility>

namespace credence::io::detail {

/// What `read` and `read_log` give, from one reading.
std::pair<Dataset, Log> read_both(std::span<const std::filesystem::path> paths, const ReadOptions& options);

}  // namespace credence::io::detail
