#include "host/base/file/draft.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <random>

#include "host/base/file/authorship.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace fs = std::filesystem;

namespace {

/// False where the file system has no locks, as on some network and cluster ones.
bool lock(const Descriptor& file) {
  while (flock(file.number(), LOCK_EX) != 0) {
    if (errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP) return false;
    check_call(errno == EINTR);
  }
  return true;
}

Descriptor open_locked(fs::path& path, Draft::Kind kind) {
  while (true) {
    if (kind == Draft::folder) check_call(mkdir(path.c_str(), 0777) == 0 || errno == EEXIST);
    const int flags = kind == Draft::folder ? O_RDONLY | O_DIRECTORY : O_WRONLY | O_CREAT;
    Descriptor file(open(path.c_str(), flags | O_NOFOLLOW | O_CLOEXEC, 0666));
    // Here and below, the writer that held the lock has renamed or removed its draft.
    if (!file.is_open() && kind == Draft::folder && errno == ENOENT) continue;
    check_call(file.is_open());
    if (!lock(file)) {
      if (kind == Draft::folder) return file;
      unlink(path.c_str());
      path += fmt::format(".{:08x}", std::random_device()());
      return open_path(path, O_WRONLY | O_CREAT | O_EXCL);
    }
    struct stat held {};
    struct stat named {};
    check_call(fstat(file.number(), &held) == 0);
    if (stat(path.c_str(), &named) == 0 && named.st_ino == held.st_ino) return file;
  }
}

}  // namespace

void check_call(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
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

void throw_unwritable(const fs::path& path, std::error_code error, bool begun) {
  const std::string message = fmt::format("cannot write {}: {}", path.string(), error.message());
  if (begun || error.value() == ENOSPC || error.value() == EDQUOT) throw Error(message);
  throw InputError(message);
}

std::optional<fs::path> file_to_replace(const fs::path& path) {
  const fs::file_status status = fs::status(path);
  if (fs::is_directory(status)) throw std::system_error(EISDIR, std::generic_category());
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

void fill(const Descriptor& file, const fs::path& target, std::string_view bytes) {
  check_call(ftruncate(file.number(), 0) == 0);
  // Only root may give a file away, and some file systems have no owners or modes, so these may fail.
  if (struct stat old{}; stat(target.c_str(), &old) == 0) {
    for (const uid_t owner : {old.st_uid, static_cast<uid_t>(-1)}) {
      if (fchown(file.number(), owner, old.st_gid) == 0) break;
    }
    fchmod(file.number(), old.st_mode & ACCESSPERMS);
  }
  stamp(file.number(), target, bytes);
  write_all(file, bytes);
  check_call(fsync(file.number()) == 0);
}

void flush_folder(const fs::path& folder) {
  const Descriptor names(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (names.is_open()) fsync(names.number());
}

Draft::Draft(const fs::path& target, Kind kind)
    : path_(target.parent_path() /
            fmt::format(".{}.{}", target.filename().string(), kind == folder ? "partials" : "partial")),
      descriptor_(open_locked(path_, kind)) {}

Draft::~Draft() {
  std::error_code ignored;
  if (!kept_) fs::remove_all(path_, ignored);
}

void Draft::clear() const {
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) fs::remove_all(entry);
}

}  // namespace credence::detail
