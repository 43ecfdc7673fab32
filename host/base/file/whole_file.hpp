#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

// All output goes through these. They replace only an empty file, or one that Credence wrote and nobody has
// changed since, and throw InputError for any other. A failure to write is an Error with the file and the
// cause.
namespace credence::detail {

/// Throws InputError, naming the file and the cause, if it cannot be read.
std::string read_file(const std::filesystem::path& path);

/// Replaces the file in one step: after a kill, a power cut or a full disk it is the old one or the new one,
/// whole. The exception is another user's file in a sticky folder, which can only be written over. A device
/// or a pipe is written to.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws InputError if `write_file` could not create or replace the file. Changes nothing.
void require_writable(const std::filesystem::path& path);

/// Files that belong together, in a folder that may hold others.
struct FileSet {
  std::filesystem::path folder;              ///< is made if it is absent, but its parent is not
  std::map<std::string, std::string> files;  ///< the bytes, by plain name
  /// The manifest `.credence-KIND` lists the files with their checksums. It vouches for those without a seal,
  /// and tells which the next set of this kind leaves stale. Without a kind there is none.
  std::string kind;
};

/// Replaces them all, and removes the stale ones, in one step. On a file system without symbolic links, such
/// as FAT, all are on the disk before any is replaced, but a kill can come between two renames.
void write_files(const FileSet& set);

/// As for one file. Bytes that are not known yet may be left empty.
void require_writable(const FileSet& set);

}  // namespace credence::detail
