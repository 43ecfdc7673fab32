#include <credence/log.hpp>

#include <algorithm>
#include <cmath>

#include "host/log/columns.hpp"

namespace credence {

namespace {

/// No values stand for a row of missing cells.
void add_cells(std::vector<Signal>& signals, std::span<const double> values) {
  for (std::size_t i = 0; i < signals.size(); ++i) signals[i].push_back(values.empty() ? NAN : values[i]);
}

}  // namespace

Log to_log(const ReplayBuffer& buffer) {
  const Columns& columns = buffer.columns();
  Log log{.columns = columns};
  log.obs.resize(columns.obs.size());
  log.action.resize(detail::action_names(columns).size());
  log.targets.resize(detail::target_count(columns));
  double time = 0;
  const auto add_row = [&](const Row& row) {
    add_cells(log.obs, row.obs);
    add_cells(log.action, row.action);
    add_cells(log.targets, row.targets);
    if (!columns.time.empty()) log.time.push_back(time);
    log.span.push_back(row.span);
    time += row.dt;
    ++log.episodes.back().end;
  };
  for (std::size_t index = 0; index < buffer.size(); ++index) {
    const Row row = buffer[index];
    if (row.position == 0) {
      log.episodes.push_back({log.rows(), log.rows()});
      time = 0;
    }
    add_row(row);
    const bool last = index + 1 == buffer.size() || buffer[index + 1].position == 0;
    if (last && !columns.is_regression()) add_row({.obs = row.next_obs});
  }
  if (std::ranges::all_of(log.span, [](double span) { return span == 1; })) log.span.clear();
  if (const auto& [share, repaired] = buffer.suspects; repaired)
    log.suspects = {share, std::make_shared<Log>(to_log(*repaired))};
  return log;
}

}  // namespace credence
