#include "host/cli/python_reader.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "host/log/read/frames.hpp"
#include "host/log/read/other_formats.hpp"
#include "kernels/common/require.hpp"

// The reader writes one line of JSON that describes the frame, and then each array's values as doubles.
namespace credence::cli {

namespace {

/// A program whose standard output is read.
class ChildProgram {
 public:
  explicit ChildProgram(std::vector<std::string> words) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
      throw Error(fmt::format("cannot make a pipe: {}", std::strerror(errno)));
    output_.reset(fdopen(ends[0], "rb"));
    std::vector<char*> arguments(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int fault = posix_spawn(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (fault != 0) throw Error(fmt::format("cannot run {}: {}", words[0], std::strerror(fault)));
  }
  ChildProgram(const ChildProgram&) = delete;
  ~ChildProgram() {
    output_.reset();
    waitpid(id_, nullptr, 0);
  }

  [[nodiscard]] FILE* output() const { return output_.get(); }

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> output_{nullptr, std::fclose};
  pid_t id_ = 0;
};

io::Frame receive_frame(FILE* stream) {
  constexpr const char* kFailed = "the Python reader stopped before it had finished";
  std::string line;
  for (int byte = std::fgetc(stream); byte != '\n'; byte = std::fgetc(stream)) {
    if (byte == EOF) throw Error(kFailed);
    line += static_cast<char>(byte);
  }
  return io::detail::decode_frame(line, [&](std::span<double> values) {
    if (!values.empty() && std::fread(values.data(), sizeof(double), values.size(), stream) != values.size())
      throw Error(kFailed);
  });
}

}  // namespace

io::FrameReader python_reader() {
  const char* interpreter = std::getenv("CREDENCE_PYTHON");
  if (interpreter == nullptr) return {};
  return
      [python = std::string(interpreter)](const std::filesystem::path& path,
                                          const std::vector<std::string>& names) -> std::optional<io::Frame> {
        const std::optional<io::detail::OtherFormat> format = io::detail::other_format_of(path);
        if (!format) return std::nullopt;
        // -P keeps the working folder, which is the user's data, off the path of modules.
        std::vector<std::string> words{
            python, "-P", "-m", "credence._formats", std::string(format->name), path.string()};
        words.insert(words.end(), names.begin(), names.end());
        return receive_frame(ChildProgram(std::move(words)).output());
      };
}

}  // namespace credence::cli
