#include "host/base/file/whole_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <optional>
#include <random>
#include <system_error>

#include "host/base/file/descriptor.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_errno(int code) { throw std::system_error(code, std::generic_category()); }

void check_call(bool succeeded) {
  if (!succeeded) throw_errno(errno);
}

Descriptor open_path(const fs::path& path, int flags) {
  Descriptor file(open(path.c_str(), flags | O_CLOEXEC, 0666));
  check_call(file.is_open());
  return file;
}

void write_all(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.number(), bytes.data(), bytes.size());
    check_call(count >= 0 || errno == EINTR);
    if (count > 0) bytes.remove_prefix(count);
  }
}

/// The file that a rename must replace, past any links. None for a device or a pipe, nor for a descriptor
/// such as /dev/stdout, whose owner would go on writing to the file that was replaced.
std::optional<fs::path> file_to_replace(const fs::path& path) {
  const fs::file_status status = fs::status(path);
  if (fs::is_directory(status)) throw_errno(EISDIR);
  if (fs::exists(status)) {
    check_call(access(path.c_str(), W_OK) == 0);
    if (!fs::is_regular_file(status)) return std::nullopt;
  }
  fs::path target = fs::absolute(path);
  while (fs::is_symlink(target)) {
    const fs::path folder = fs::canonical(target.parent_path());
    if (folder.string().starts_with("/proc/")) return std::nullopt;
    target = folder / fs::read_symlink(target);
  }
  return target;
}

/// The new contents of a file, beside it. The name is fixed, so the next write reuses what a kill left
/// behind; a lock makes writers take turns. On a file system without locks, each writer has a name of its
/// own.
class Draft {
 public:
  explicit Draft(const fs::path& target)
      : target_(target),
        path_(target.parent_path() / fmt::format(".{}.partial", target.filename().string())),
        file_(open_locked(path_)) {}
  Draft(const Draft&) = delete;
  ~Draft() {
    if (!renamed_) unlink(path_.c_str());
  }

  void replace_target(std::string_view bytes) {
    check_call(ftruncate(file_.number(), 0) == 0);
    if (struct stat old{}; stat(target_.c_str(), &old) == 0) keep_owner_and_mode(old);
    write_all(file_, bytes);
    check_call(fsync(file_.number()) == 0);
    if (rename(path_.c_str(), target_.c_str()) != 0) {
      check_call(errno == EPERM);
      return write_in_place(bytes);
    }
    renamed_ = true;
    // This only hastens the new name to the disk: without it, a power cut leaves the old file, whole.
    const Descriptor folder(open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
    if (folder.is_open()) fsync(folder.number());
  }

 private:
  /// In a sticky folder such as /tmp, another user's file can be written but not replaced.
  void write_in_place(std::string_view bytes) const {
    const Descriptor old = open_path(target_, O_WRONLY);
    write_all(old, bytes);
    check_call(ftruncate(old.number(), static_cast<off_t>(bytes.size())) == 0 && fsync(old.number()) == 0);
  }

  /// Only root may give a file away, and some file systems have no owners or modes, so each call may fail.
  void keep_owner_and_mode(const struct stat& old) const {
    for (const uid_t owner : {old.st_uid, static_cast<uid_t>(-1)}) {
      if (fchown(file_.number(), owner, old.st_gid) == 0) break;
    }
    fchmod(file_.number(), old.st_mode & ACCESSPERMS);
  }

  /// False where the file system has no locks, as on some network and cluster ones.
  static bool lock(const Descriptor& file) {
    while (flock(file.number(), LOCK_EX) != 0) {
      if (errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP) return false;
      check_call(errno == EINTR);
    }
    return true;
  }

  static Descriptor open_locked(fs::path& path) {
    while (true) {
      Descriptor file = open_path(path, O_WRONLY | O_CREAT | O_NOFOLLOW);
      if (!lock(file)) {
        unlink(path.c_str());
        path += fmt::format(".{:08x}", std::random_device()());
        return open_path(path, O_WRONLY | O_CREAT | O_EXCL);
      }
      // The writer that held the lock has renamed or removed its draft.
      struct stat held {};
      struct stat named {};
      check_call(fstat(file.number(), &held) == 0);
      if (stat(path.c_str(), &named) == 0 && named.st_ino == held.st_ino) return file;
    }
  }

  fs::path target_;
  fs::path path_;
  Descriptor file_;
  bool renamed_ = false;
};

std::string cannot(std::string_view verb, const fs::path& path, const std::system_error& error) {
  return fmt::format("cannot {} {}: {}", verb, path.string(), error.code().message());
}

}  // namespace

std::string read_file(const std::filesystem::path& path) try {
  const Descriptor file = open_path(path, O_RDONLY);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (const ssize_t count = read(file.number(), block.data(), block.size())) {
    check_call(count > 0 || errno == EINTR);
    if (count > 0) bytes.append(block.data(), count);
  }
  return bytes;
} catch (const std::system_error& error) {
  throw InputError(cannot("read", path, error));
}

void write_file(const std::filesystem::path& path, std::string_view bytes) try {
  if (const auto target = file_to_replace(path)) {
    Draft(*target).replace_target(bytes);
  } else {
    write_all(open_path(path, O_WRONLY | O_APPEND), bytes);
  }
} catch (const std::system_error& error) {
  throw Error(cannot("write", path, error));
}

void require_writable(const std::filesystem::path& path) try {
  require(!path.empty(), "the name of the file to write is empty");
  if (const auto target = file_to_replace(path)) {
    const Draft trial(*target);
  }
} catch (const std::system_error& error) {
  throw InputError(cannot("write", path, error));
}

}  // namespace credence::detail
