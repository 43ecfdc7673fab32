#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace credence::io::detail {

/// A format that only the Python package reads, through the format's own library.
struct OtherFormat {
  std::string_view name;
  std::string_view extra;  ///< of the package
};

/// Tells by a file's first bytes, or by what a folder holds. A pipe is never one.
std::optional<OtherFormat> other_format_of(const std::filesystem::path& path);

}  // namespace credence::io::detail
