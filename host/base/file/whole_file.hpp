#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace credence::detail {

/// Throws InputError, naming the file and the cause, if it cannot be read.
std::string read_file(const std::filesystem::path& path);

/// Replaces the file in one step: after a kill, a power cut or a full disk it is the old one or the new one,
/// whole. The exception is another user's file in a sticky folder, which can only be written over. Throws
/// Error, naming the file and the cause.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws InputError if `write_file` could not create or replace the file. Changes nothing.
void require_writable(const std::filesystem::path& path);

}  // namespace credence::detail
