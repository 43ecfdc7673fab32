#include "host/cli/column_flags.hpp"

#include "host/log/columns.hpp"

namespace credence::cli {

namespace {

std::map<std::string, double> parse_counters(const std::string& text) {
  std::vector<std::string> entries;
  parse_value("--counters", text, entries);
  std::map<std::string, double> counters;
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.rfind('=');
    require(equals != std::string::npos, "--counters has '{}'; give COLUMN=MODULUS, such as wheel=65536",
            entry);
    parse_value("--counters", entry.substr(equals + 1), counters[entry.substr(0, equals)]);
  }
  return counters;
}

}  // namespace

void LayoutFlags::declare(Flags& flags) {
  flags.group("Rows");
  flags.option("--next-obs", "NAMES", next_obs, "The next observation; without it, that of the next row");
  flags.option("--episode", "NAME", episode, "An episode id");
  flags.option("--done", "NAME", done, "Marks the last row of an episode");
  flags.custom(
      "--counters", "COLUMN=MODULUS", [this](const std::string& text) { counters = parse_counters(text); },
      "Observations that wrap, as a wheel's count does at 65536");
  flags.option("--keep", "KINDS", keep,
               fmt::format("Take these as they were logged, without the checks' repairs: {}",
                           fmt::join(detail::kRepairs, ", ")));
}

Columns LayoutFlags::over(Columns columns) const {
  if (next_obs) columns.next_obs = *next_obs;
  if (episode) columns.episode = *episode;
  if (done) columns.done = *done;
  for (const auto& [name, modulus] : counters) columns.counters[name] = modulus;
  return columns;
}

io::ReadOptions LayoutFlags::read_options(const Columns& columns, const io::CheckOptions& checks) const {
  io::ReadOptions options{.columns = over(columns), .checks = checks};
  options.checks.keep = keep;
  return options;
}

io::ReadOptions ColumnFlags::read_options() const {
  return layout.read_options(named, io::checks_for(model.over({})));
}

void ColumnFlags::declare(Flags& flags) {
  flags.group("Columns (comma-separated names; replay-buffer formats need none)");
  flags.option("--obs", "NAMES", named.obs, "The observation");
  flags.option("--action", "NAMES", named.action, "The action");
  flags.option("--reward", "NAME", named.reward, "A reward to predict");
  flags.option("--time", "NAME", named.time, "A clock: the predicted change scales with its step");
  model.declare(flags, detail::Audience::columns);
  flags.option("--target", "NAMES", named.targets, "What a regression predicts");
  flags.option("--inputs", "NAMES", named.inputs, "A regression's inputs (default: all the other columns)");
  layout.declare(flags);
}

}  // namespace credence::cli
