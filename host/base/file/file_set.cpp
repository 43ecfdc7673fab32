#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <set>
#include <sstream>
#include <tuple>

#include "host/base/file/authorship.hpp"
#include "host/base/file/draft.hpp"
#include "host/base/file/whole_file.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace fs = std::filesystem;

namespace {

bool is_plain_name(const std::string& name) {
  return !name.empty() && name != "." && name != ".." && name.find_first_of("/\r\n") == std::string::npos;
}

std::string manifest_name(const FileSet& set) { return ".credence-" + set.kind; }

std::map<std::string, std::string> files_with_manifest(const FileSet& set) {
  std::map<std::string, std::string> files = set.files;
  std::string manifest = fmt::format("# The files here that were written by {}\n", kBlankSeal);
  for (const auto& [name, bytes] : files) {
    require(is_plain_name(name), "'{}' is not the plain name of a file", name);
    manifest += fmt::format("{} {}\n", checksum_of_text(bytes), name);
  }
  if (!set.kind.empty()) files[manifest_name(set)] = sealed(manifest);
  return files;
}

/// The checksums of the old set, by name.
std::map<std::string, std::string> read_manifest(const FileSet& set) {
  std::map<std::string, std::string> listed;
  const fs::path path = set.folder / manifest_name(set);
  if (set.kind.empty() || !is_regular_file(path)) return listed;
  std::istringstream lines(read_file(path));
  for (std::string checksum, name; lines >> checksum && lines.ignore() && std::getline(lines, name);) {
    if (name.ends_with('\r')) name.pop_back();
    if (checksum != "#" && is_plain_name(name)) listed[name] = checksum;
  }
  return listed;
}

/// No system call replaces two names, so for a moment they all lead through one. The draft holds the folders
/// `old` and `new`, and a link `now` to the first. Each file becomes a link to `now/NAME`, which changes
/// nothing that a reader sees; one rename turns `now` to `new`; and the links give way to what they lead to.
/// After a kill the links still show one whole set, and the next writer takes that last step first.
class Replacement {
 public:
  explicit Replacement(const FileSet& set)
      : files_(files_with_manifest(set)),
        folder_(fs::canonical(set.folder)),
        draft_(folder_ / (set.kind.empty() ? set.files.begin()->first : set.kind), Draft::folder) {
    draft_.keep();
    settle();
  }
  Replacement(const Replacement&) = delete;
  ~Replacement() {
    try {
      settle();
      fs::remove(draft_.path());
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the links stay, as after a kill
    }
  }

  /// Finds the files to replace and to remove, or refuses.
  void plan(const FileSet& set) {
    std::map<std::string, std::string> listed = read_manifest(set);
    for (const auto& [name, checksum] : listed) {
      const fs::path path = folder_ / name;
      if (!files_.contains(name) && is_regular_file(symlink_status(path)) &&
          checksum_of_text(read_file(path)) == checksum)
        targets_[name] = path;
    }
    for (const auto& [name, bytes] : files_) {
      const fs::path path = set.folder / name;
      require(!is_directory(path), "cannot write {}: it is a folder", path.string());
      const auto target = file_to_replace(path);
      if (!target) continue;
      if (exists(path)) require_replaceable(path, bytes, listed[name]);
      require(device_of(target->parent_path()) == device_of(folder_),
              "{} is a link to another file system, so it cannot be replaced in one step with the others",
              path.string());
      targets_[name] = fs::canonical(target->parent_path()) / target->filename();
    }
  }

  void carry_out() {
    for (const char* side : {"old", "new"}) fs::create_directory(in(side));
    for (const auto& [name, bytes] : files_) {
      if (targets_.contains(name)) {
        fill(open_path(in("new") / name, O_WRONLY | O_CREAT), targets_[name], bytes);
      } else {
        write_all(open_path(folder_ / name, O_WRONLY | O_APPEND), bytes);
      }
    }
    if (symlink("old", in("now").c_str()) != 0) {
      check_call(errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS);
      for (const auto& [name, target] : targets_) move_or_remove(in("new") / name, target);
      return;
    }
    for (const auto& [name, target] : targets_) {
      const fs::path kept = in("old") / name;
      if (exists(target) && link(target.c_str(), kept.c_str()) != 0) fs::copy_file(target, kept);
    }
    for (const char* part : {"old", "new", "."}) flush_folder(in(part));
    for (const auto& [name, target] : targets_)
      point(target, (in("now") / name).lexically_relative(target.parent_path()));
    flush_folder(folder_);
    point(in("now"), "new");
    flush_folder(draft_.path());
  }

 private:
  [[nodiscard]] fs::path in(const char* part) const { return draft_.path() / part; }

  static dev_t device_of(const fs::path& path) {
    struct stat status {};
    check_call(stat(path.c_str(), &status) == 0);
    return status.st_dev;
  }

  static void move_or_remove(const fs::path& source, const fs::path& target) {
    if (exists(source)) return fs::rename(source, target);
    fs::remove(target);
  }

  /// Makes `path` a link, in one step.
  void point(const fs::path& path, const fs::path& destination) const {
    fs::create_symlink(destination, in("link"));
    fs::rename(in("link"), path);
  }

  void settle() const {
    std::set<fs::path> names;
    for (const char* side : {"old", "new"}) {
      std::error_code absent;
      for (const auto& entry : fs::directory_iterator(in(side), absent))
        names.insert(entry.path().filename());
    }
    for (const fs::path& name : names) {
      const std::string ending = draft_.path().filename() / "now" / name;
      fs::path path = folder_ / name;
      // The user's own links come first. `status` throws if they are a loop.
      for (std::ignore = fs::status(path); is_symlink(path); path = path.parent_path() / read_symlink(path)) {
        if (!read_symlink(path).string().ends_with(ending)) continue;
        move_or_remove(in("now") / name, path);
        break;
      }
    }
    if (!names.empty()) flush_folder(folder_);
    draft_.clear();
  }

  std::map<std::string, std::string> files_;
  std::map<std::string, fs::path> targets_;  ///< past the user's links; with the stale, without pipes
  fs::path folder_;
  Draft draft_;
};

/// A new folder needs only one rename.
void create(const FileSet& set, bool for_real) {
  fs::path folder = fs::weakly_canonical(fs::absolute(set.folder));
  if (!folder.has_filename()) folder = folder.parent_path();
  const std::map<std::string, std::string> files = files_with_manifest(set);
  Draft draft(folder, Draft::folder);
  if (!for_real) return;
  draft.clear();
  for (const auto& [name, bytes] : files)
    fill(open_path(draft.path() / name, O_WRONLY | O_CREAT), folder / name, bytes);
  flush_folder(draft.path());
  fs::rename(draft.path(), folder);
  draft.keep();
  flush_folder(folder.parent_path());
}

void write_or_try(const FileSet& set, bool for_real) try {
  require(!set.folder.empty() && !set.files.empty(),
          "the name of the folder or the list of its files is empty");
  if (!exists(set.folder)) return create(set, for_real);
  require(is_directory(set.folder), "{} is a file, and a folder is needed", set.folder.string());
  Replacement replacement(set);
  replacement.plan(set);
  if (for_real) replacement.carry_out();
} catch (const std::system_error& error) {
  throw_unwritable(set.kind.empty() ? set.folder / set.files.begin()->first : set.folder, error.code(),
                   for_real);
}

}  // namespace

void write_files(const FileSet& set) { write_or_try(set, /*for_real=*/true); }

void require_writable(const FileSet& set) { write_or_try(set, /*for_real=*/false); }

}  // namespace credence::detail
