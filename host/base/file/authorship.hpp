#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Which files Credence may replace: those that it wrote, and that nobody has changed since.
namespace credence::detail {

/// A format with room for a comment has this near its start, before any text of the user's.
inline constexpr std::string_view kBlankSeal = "Credence, checksum 00000000";

/// Fills in the first kBlankSeal.
std::string sealed(std::string bytes);

/// A CRC-32 in eight digits. It leaves out carriage returns, which git may add.
std::string checksum_of_text(std::string_view bytes);

/// Throws InputError unless the regular file `old` may give way to `bytes`, which are empty if they are not
/// known yet. `listed` is the checksum that its set's manifest has for it.
void require_replaceable(const std::filesystem::path& old, std::string_view bytes,
                         std::string_view listed = {});

/// For a CSV, which has no room for a seal: notes the checksum of `bytes` in an extended attribute of the
/// open file that will replace `old`.
void stamp(int descriptor, const std::filesystem::path& old, std::string_view bytes);

}  // namespace credence::detail
