#include <credence/limits.hpp>

#include <algorithm>

#include "host/cli/column_flags.hpp"
#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/cli/files.hpp"
#include "host/cli/python_reader.hpp"
#include "host/log/columns.hpp"
#include "host/log/training_rows.hpp"

namespace credence::cli {

namespace {

struct ColumnRange {
  std::string name;
  std::string role;
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();
};

/// In the order of a row: the observation, the action or inputs, the reward or targets, and the time step.
std::vector<ColumnRange> column_ranges(const ReplayBuffer& data) {
  const Columns& columns = data.columns();
  std::vector<ColumnRange> ranges;
  for (const std::string& name : columns.obs) {
    const bool is_angle = detail::contains(columns.angles, name) || detail::contains(columns.degrees, name);
    ranges.push_back({name, is_angle                                     ? "angle"
                            : detail::contains(columns.quaternion, name) ? "quaternion"
                            : columns.counters.contains(name)            ? "counter"
                                                                         : "obs"});
  }
  for (const std::string& name : columns.action) ranges.push_back({name, "action"});
  for (const std::string& name : columns.inputs) ranges.push_back({name, "input"});
  for (const std::string& name : columns.targets) ranges.push_back({name, "target"});
  if (!columns.reward.empty()) ranges.push_back({columns.reward, "reward"});
  if (!columns.time.empty()) ranges.push_back({columns.time, "time step"});

  const auto widen = [&](std::size_t column, std::span<const double> values) {
    for (const double value : values) {
      ColumnRange& range = ranges[column++];
      range.least = std::min(range.least, value);
      range.most = std::max(range.most, value);
    }
    return column;
  };
  for (std::size_t i = 0; i < data.size(); ++i) {
    const Row row = data[i];
    widen(0, row.obs);
    std::size_t column = widen(0, row.next_obs);
    column = widen(column, row.action);
    column = widen(column, row.targets);
    if (!columns.time.empty()) widen(column, {&row.dt, 1});
  }
  return ranges;
}

void add_files(const std::vector<io::FileSummary>& files, Result& result) {
  for (const io::FileSummary& file : files) {
    result.text += fmt::format("{}: {}; {} transitions in {} episode{}\n", file.path.string(), file.format,
                               file.transitions, file.episodes, file.episodes == 1 ? "" : "s");
    Json left_out = Json::array();
    for (const auto& [reason, rows] : file.left_out) {
      left_out.push_back({{"reason", reason}, {"rows", rows}});
      result.text += fmt::format("  rows left out: {} ({})\n", rows, reason);
    }
    result.json["files"].push_back({{"path", file.path.string()},
                                    {"format", file.format},
                                    {"transitions", file.transitions},
                                    {"episodes", file.episodes},
                                    {"left_out", left_out}});
  }
}

void add_totals(const ReplayBuffer& data, Result& result) {
  const Columns& columns = data.columns();
  const std::size_t action_dim = columns.action_choices > 0 ? columns.action_choices : columns.action.size();
  result.json.update({{"transitions", data.size()},
                      {"episodes", data.episodes()},
                      {"obs_dim", columns.obs.size()},
                      {"action_dim", action_dim},
                      {"action_choices", columns.action_choices},
                      {"input_dim", columns.inputs.size()},
                      {"target_dim", columns.targets.size()}});
  if (columns.is_regression()) {
    result.text += fmt::format("\nrows {}, inputs {}, targets {}\n", data.size(), columns.inputs.size(),
                               columns.targets.size());
  } else {
    result.text += fmt::format("\ntransitions {}, episodes {}, observations {}, actions {}{}\n", data.size(),
                               data.episodes(), columns.obs.size(), action_dim,
                               columns.action_choices > 0 ? " (one-hot)" : "");
  }
}

void add_ranges(const std::vector<ColumnRange>& ranges, Result& result) {
  std::vector<std::vector<std::string>> rows = {{"column", "role", "min", "max"}};
  for (const auto& [name, role, least, most] : ranges) {
    result.json["columns"].push_back(
        {{"name", name}, {"role", role}, {"min", least}, {"max", most}, {"constant", least == most}});
    rows.push_back({name, role, fmt::format("{:.9g}", least), fmt::format("{:.9g}", most)});
    if (least == most) rows.back().emplace_back("constant");
  }
  result.text += align(rows);
}

void add_listing(const io::Listing& listing, Result& result) {
  Json signals = Json::array();
  std::vector<std::vector<std::string>> rows = {{"signal", "samples", listing.clock.empty() ? "" : "rate"}};
  for (const auto& [name, samples, width, rate, problem] : listing.signals) {
    signals.push_back({{"name", name},
                       {"samples", samples},
                       {"width", width},
                       {"rate", rate > 0 ? Json(rate) : Json()},
                       {"problem", problem.empty() ? Json() : Json(problem)}});
    rows.push_back({name, width == 1 ? fmt::format("{}", samples) : fmt::format("{} x {}", samples, width),
                    rate > 0 ? fmt::format("{:.4g}", rate) : ""});
    if (!problem.empty()) rows.back().push_back(problem);
  }
  result.json["files"].push_back({{"path", listing.path.string()},
                                  {"format", listing.format},
                                  {"clock", listing.clock.empty() ? Json() : Json(listing.clock)},
                                  {"signals", signals}});
  const std::string rates =
      listing.clock.empty() ? "" : fmt::format("; rates are per unit of '{}'", listing.clock);
  result.text += fmt::format("{}: {}{}\n{}\n", listing.path.string(), listing.format, rates, align(rows));
}

/// Training looks for these itself, since its rows need not come from a file.
void warn_of_clips(const ReplayBuffer& data) {
  std::vector<Warning> warnings;
  detail::warn_of_clips(detail::with_clips(data.columns(), detail::find_range_ends(data, data.columns())),
                        warnings);
  warn(warnings);
}

class InspectCommand final : public Command {
 public:
  explicit InspectCommand(Flags& flags) {
    flags.data(data_);
    columns_.declare(flags);
  }

  Result run() override {
    io::ReadOptions options = columns_.read_options();
    detail::require_range("--history", options.checks.history, 0, limits::kHistory);
    if (Result listings{.json = Json::object()}; list_signals(options, listings)) return listings;
    options.checks.use = io::Use::inspection;
    const io::Dataset dataset = read_data(data_, options);
    warn_of_clips(dataset.buffer);
    Result result{.json = Json::object()};
    add_files(dataset.files, result);
    add_totals(dataset.buffer, result);
    add_ranges(column_ranges(dataset.buffer), result);
    return result;
  }

 private:
  /// False if columns are named, or need not be.
  [[nodiscard]] bool list_signals(io::ReadOptions options, Result& result) const {
    if (options.columns != Columns{.time = options.columns.time}) return false;
    options.frames = python_reader();
    bool needs_names = false;
    for (const std::filesystem::path& path : data_) {
      const io::Listing listing = io::list(path, options);
      needs_names = needs_names || !listing.replay_buffer;
      add_listing(listing, result);
    }
    if (!needs_names) return false;
    result.text += "To check the data, name the columns to use: --obs, --action and --time, or --target\n";
    return true;
  }

  std::vector<std::filesystem::path> data_;
  ColumnFlags columns_;
};

}  // namespace

std::unique_ptr<Command> make_inspect(Flags& flags) { return std::make_unique<InspectCommand>(flags); }

}  // namespace credence::cli
