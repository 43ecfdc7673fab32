#include "host/log/read/frames.hpp"

#include <algorithm>

#include "host/log/checks/text.hpp"
#include "host/log/read/array_columns.hpp"
#include "host/log/read/listing.hpp"

namespace credence::io::detail {

namespace {

std::vector<std::string> names_in(const Columns& columns) {
  std::vector<std::string> names;
  for (const auto* group :
       {&columns.obs, &columns.action, &columns.next_obs, &columns.inputs, &columns.targets})
    names.insert(names.end(), group->begin(), group->end());
  names.insert(names.end(), {columns.reward, columns.time, columns.episode, columns.done});
  std::erase(names, "");
  return names;
}

/// A regression's inputs are a frame's other columns of numbers, as they are a table's.
void choose_frame_inputs(const Frame& listed, Columns& columns, std::vector<Warning>& warnings) {
  const std::vector<std::string> taken = names_in(columns);
  for (const SignalSummary& signal : listed.signals) {
    if (std::ranges::count(taken, signal.name) > 0) continue;
    if (signal.problem.empty() && signal.name != listed.clock) {
      columns.inputs.push_back(signal.name);
      continue;
    }
    const std::string cause =
        signal.problem.empty() ? "it is a clock. Name it with --inputs to use it" : signal.problem;
    warnings.push_back(
        {"format", signal.name, fmt::format("column {} is not an input: {}", excerpt(signal.name), cause)});
  }
}

/// A prediction needs the inputs, and uses a clock and the marks of episodes if there are any.
std::vector<std::string> names_for_inputs(const Frame& listed, const Columns& columns) {
  std::vector<std::string> names =
      names_in({.obs = columns.obs, .action = columns.action, .inputs = columns.inputs});
  for (const std::string& name : {columns.time, columns.episode, columns.done}) {
    if (std::ranges::count(listed.signals, name, &SignalSummary::name) > 0) names.push_back(name);
  }
  return names;
}

}  // namespace

std::optional<FileLog> read_frame(const std::filesystem::path& path, ReadOptions options) {
  if (!options.frames) return std::nullopt;
  Columns& columns = options.columns;
  std::vector<std::string> names = names_in(columns);
  std::vector<Warning> warnings;
  if (options.inputs_only || (columns.is_regression() && columns.inputs.empty())) {
    const std::optional<Frame> listed = options.frames(path, {});
    if (!listed) return std::nullopt;
    if (columns.is_regression() && columns.inputs.empty()) choose_frame_inputs(*listed, columns, warnings);
    names = options.inputs_only ? names_for_inputs(*listed, columns) : names_in(columns);
  }
  std::optional<Frame> frame = options.frames(path, names);
  if (!frame) return std::nullopt;
  require(!frame->arrays.empty(),
          "name the columns to use (--obs and --action, or --target); credence inspect lists them");
  for (const auto& [name, array] : frame->arrays) {
    require(array.kind != Frame::Array::Kind::labels || name == columns.episode,
            "column {} holds text, or lists of different lengths, and not numbers", excerpt(name));
  }
  if (columns.time.empty() && !columns.is_regression()) columns.time = frame->clock;
  for (const std::string& warning : frame->warnings) warnings.push_back({"format", "", warning});
  const std::string format = frame->format;
  FileLog log = read_arrays(*open_frame(*std::move(frame)), options);
  if (log.summary.format.ends_with("named arrays")) log.summary.format = format;
  log.warnings.insert(log.warnings.begin(), warnings.begin(), warnings.end());
  return log;
}

std::optional<Listing> list_frame(const std::filesystem::path& path, const ReadOptions& options) {
  std::optional<Frame> frame = options.frames ? options.frames(path, {}) : std::nullopt;
  if (!frame) return std::nullopt;
  if (!frame->arrays.empty()) return list_arrays(*open_frame(*std::move(frame)), options.columns.time);
  return Listing{.format = frame->format, .clock = frame->clock, .signals = frame->signals};
}

}  // namespace credence::io::detail
