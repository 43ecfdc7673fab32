#include "host/base/file/whole_file.hpp"

#include <fcntl.h>

#include <array>
#include <cerrno>

#include "host/base/file/authorship.hpp"
#include "host/base/file/draft.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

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
  throw InputError(fmt::format("cannot read {}: {}", path.string(), error.code().message()));
}

void write_file(const std::filesystem::path& path, std::string_view bytes) try {
  const auto target = file_to_replace(path);
  if (!target) return write_all(open_path(path, O_WRONLY | O_APPEND), bytes);
  Draft draft(*target, Draft::file);
  if (exists(path)) require_replaceable(path, bytes);
  fill(draft.descriptor(), *target, bytes);
  if (rename(draft.path().c_str(), target->c_str()) != 0) {
    // In a sticky folder such as /tmp, another user's file can be written but not replaced.
    check_call(errno == EPERM);
    return fill(open_path(*target, O_WRONLY), *target, bytes);
  }
  draft.keep();
  flush_folder(target->parent_path());
} catch (const std::system_error& error) {
  throw_unwritable(path, error.code(), /*begun=*/true);
}

void require_writable(const std::filesystem::path& path) try {
  require(!path.empty(), "the name of the file to write is empty");
  if (const auto target = file_to_replace(path)) {
    const Draft trial(*target, Draft::file);
    if (exists(path)) require_replaceable(path, {});
  }
} catch (const std::system_error& error) {
  throw_unwritable(path, error.code(), /*begun=*/false);
}

}  // namespace credence::detail
