#include "host/cli/files.hpp"

#include "host/base/file/whole_file.hpp"
#include "host/cli/console.hpp"
#include "host/cli/python_reader.hpp"
#include "host/model/dynamics.hpp"
#include "kernels/common/require.hpp"

namespace credence::cli {

io::Dataset read_data(std::span<const std::filesystem::path> paths, io::ReadOptions options) {
  options.frames = python_reader();
  io::Dataset dataset = io::read(paths, options);
  warn(dataset.findings);
  return dataset;
}

io::LogSet read_log(std::span<const std::filesystem::path> paths, io::ReadOptions options) {
  options.frames = python_reader();
  io::LogSet logs = io::read_log(paths, options);
  warn(logs.findings);
  return logs;
}

void warn_if_unfinished(const Model& model, const std::filesystem::path& path) {
  if (detail::dynamics_of(model).describe().finished) return;
  warn({"unfinished", "",
        fmt::format("{} is unfinished; its command finishes it with --resume", path.string())});
}

void check_output(const std::filesystem::path& output, std::span<const std::filesystem::path> inputs) {
  for (const std::filesystem::path& input : inputs) {
    std::error_code absent;
    detail::require(!std::filesystem::equivalent(output, input, absent),
                    "the output {} would overwrite the input {}", output.string(), input.string());
  }
  detail::require_writable(output);
}

}  // namespace credence::cli
