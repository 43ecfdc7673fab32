#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>

#include "host/base/file/descriptor.hpp"

// The steps that writing one file and writing a set share. They throw std::system_error.
namespace credence::detail {

/// Throws errno's error unless the call succeeded.
void check_call(bool succeeded);
Descriptor open_path(const std::filesystem::path& path, int flags);
void write_all(const Descriptor& file, std::string_view bytes);

/// Throws Error; or InputError if the work has not begun, and the cause is not a full disk.
[[noreturn]] void throw_unwritable(const std::filesystem::path& path, std::error_code error, bool begun);

/// The file that a rename must replace, past any links. None for a device or a pipe, nor for a descriptor
/// such as /dev/stdout, whose owner would go on writing to the file that was replaced.
std::optional<std::filesystem::path> file_to_replace(const std::filesystem::path& path);

/// Puts the bytes on the disk, with the owner and the mode of the file that they will replace.
void fill(const Descriptor& file, const std::filesystem::path& target, std::string_view bytes);

/// Hastens a folder's names to the disk, where it can be read.
void flush_folder(const std::filesystem::path& folder);

/// A hidden file or folder beside `target`, in which its new contents are made. The name is fixed, so the
/// next writer finds what a kill left behind, and a lock makes writers take turns. It goes with this object.
class Draft {
 public:
  enum Kind { file, folder };

  Draft(const std::filesystem::path& target, Kind kind);
  Draft(const Draft&) = delete;
  ~Draft();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }
  /// Empties a folder.
  void clear() const;
  /// It has been renamed, or is still needed.
  void keep() { kept_ = true; }

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  bool kept_ = false;
};

}  // namespace credence::detail
