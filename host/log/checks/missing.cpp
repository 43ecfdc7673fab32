#include "host/log/checks/missing.hpp"

#include <algorithm>

#include "host/base/statistics.hpp"
#include "host/log/checks/text.hpp"

namespace credence::io::detail {

namespace {

/// The rows in which a signal is missing. One that belongs to a step is not looked for in a successor row.
RowList missing_rows(const FileLog& log, const Signal& signal, bool of_steps) {
  RowList rows;
  auto cell = signal.begin();
  for (const Log::Episode episode : log.episodes) {
    for (std::size_t row = episode.begin; row < episode.end; ++row, ++cell) {
      if (!is_present(*cell) && !(of_steps && log.has_successor_rows && row + 1 == episode.end))
        rows.push_back(row);
    }
  }
  return rows;
}

void report_column(FileLog& log, const std::string& name, const Signal& signal, bool of_steps) {
  const RowList rows = missing_rows(log, signal, of_steps);
  if (rows.empty()) return;
  require(rows.size() < log.rows(), "column {} has no numbers", excerpt(name));
  log.warn("missing", name,
           fmt::format("column {} has {} of {} ({}). Only what needs {} is left out", excerpt(name),
                       counted(rows.size(), "missing cell"), log.rows(), log.places.name(rows),
                       rows.size() == 1 ? "it" : "them"));
}

/// The blank rows that another signal's message put between two rows which are a usual step apart.
RowList rows_of_other_signals(FileLog& log) {
  std::vector<bool> is_used(log.rows());
  for (const FileLog::Column& column : log.named_signals()) {
    for (std::size_t row = 0; const double cell : column.values) {
      if (is_present(cell)) is_used[row] = true;
      ++row;
    }
  }
  RowList used;
  std::vector<double> steps;
  for (std::size_t row = 0; row < log.rows(); ++row) {
    if (!is_used[row] || !is_present(log.time[row])) continue;
    if (!used.empty()) steps.push_back(log.time[row] - log.time[used.back()]);
    used.push_back(row);
  }
  RowList others;
  if (steps.empty() || used.size() == log.rows()) return others;
  const double longest = 1.5 * credence::detail::median(std::vector(steps));
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (std::size_t row = used[i] + 1; row < used[i + 1] && steps[i] <= longest; ++row) {
      if (!is_used[row]) others.push_back(row);
    }
  }
  return others;
}

}  // namespace

void report_missing(FileLog& log) {
  if (!log.has_blanks) return;
  for (std::size_t i = 0; const FileLog::Column& column : log.named_signals())
    report_column(log, column.name, column.values, i++ >= log.obs.size());
  for (std::size_t i = 0; i < log.next_obs.size(); ++i) {
    const bool named = !log.columns.next_obs.empty();
    report_column(log, named ? log.columns.next_obs[i] : log.columns.outputs()[i], log.next_obs[i], true);
  }
}

void remove_untimed_rows(FileLog& log, bool end_episodes) {
  if (!log.has_blanks || log.time.empty()) return;
  const RowList others = rows_of_other_signals(log);
  log.leave_out(others.size(), "only of signals that are not used");
  log.remove(others);

  report_column(log, log.columns.time, log.time, false);
  const RowList untimed = missing_rows(log, log.time, false);
  log.leave_out(untimed.size(), "without a time");
  const std::size_t episodes = log.episodes.size();
  if (end_episodes) log.split_after(untimed);
  log.remove(untimed);
  if (log.next_obs.empty())
    log.leave_out(std::max(log.episodes.size(), episodes) - episodes, "followed by a row without a time");
}

void require_whole_inputs(FileLog& log) {
  if (!log.has_blanks) return;
  const auto require_whole = [&](const std::string& name, const Signal& signal) {
    const RowList rows = missing_rows(log, signal, true);
    if (rows.empty()) return;
    throw InputError(fmt::format("column {} has no value at {}, and a prediction for each row needs one",
                                 excerpt(name), log.places.name(rows)));
  };
  for (const FileLog::Column& column : log.named_signals()) require_whole(column.name, column.values);
  if (!log.time.empty()) require_whole(log.columns.time, log.time);
}

}  // namespace credence::io::detail
