#include "host/log/training_rows.hpp"

#include <algorithm>

#include "host/log/columns.hpp"
#include "host/log/episodes.hpp"
#include "host/log/signals.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

std::optional<double> entry(const std::map<std::string, double>& values, const std::string& name) {
  const auto found = values.find(name);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

/// A constant observation beside a reward is a bandit's, and has nothing to learn but that reward.
void require_successors(const ReplayBuffer& data) {
  bool varies = false;
  for (std::size_t index = 0; index < data.size(); ++index) {
    if (!std::ranges::equal(data[index].obs, data[index].next_obs)) return;
    varies = varies || !std::ranges::equal(data[index].obs, data[0].obs);
  }
  const Columns& columns = data.columns();
  require(data.size() < 2 || columns.is_regression() || (!varies && !columns.reward.empty()), "{}",
          kNoSuccessors);
}

}  // namespace

std::vector<Saturation> clips_of(const Columns& columns) {
  std::vector<Saturation> clips;
  for (const std::string& name : columns.obs)
    clips.push_back({entry(columns.clipped_below, name), entry(columns.clipped_above, name)});
  return clips;
}

Columns with_clips(Columns columns, const RangeEnds& ends) {
  for (std::size_t j = 0; j < ends.clips.size(); ++j) {
    if (ends.clips[j].low) columns.clipped_below[columns.obs[j]] = *ends.clips[j].low;
    if (ends.clips[j].high) columns.clipped_above[columns.obs[j]] = *ends.clips[j].high;
  }
  if (!repairs(columns, "clipped")) columns.clipped_below = columns.clipped_above = {};
  return columns;
}

RowFilter::RowFilter(const Columns& columns) {
  for (std::size_t j = 0; const Saturation& clip : clips_of(columns)) {
    const auto modulus = repairs(columns, "counter") ? entry(columns.counters, columns.obs[j]) : std::nullopt;
    const Sensor sensor{j++, modulus, clip};
    if (sensor.modulus || sensor.clip.low || sensor.clip.high) sensors_.push_back(sensor);
  }
}

std::optional<Row> RowFilter::operator()(Row row, bool goes_on) {
  if (is_idle()) return row;
  obs_.assign(row.obs.begin(), row.obs.end());
  for (const auto& [j, modulus, clip] : sensors_) {
    if (modulus && goes_on && !next_obs_.empty()) obs_[j] = nearest_count(obs_[j], next_obs_[j], *modulus);
  }
  next_obs_.assign(row.next_obs.begin(), row.next_obs.end());
  bool is_clipped = false;
  for (const auto& [j, modulus, clip] : sensors_) {
    // A step over several rows comes from a reader, which has unwrapped it, and may be of any size.
    if (modulus && row.span == 1) next_obs_[j] = nearest_count(next_obs_[j], obs_[j], *modulus);
    for (const double value : {obs_[j], next_obs_[j]}) is_clipped |= value == clip.low || value == clip.high;
  }
  row.obs = obs_;
  row.next_obs = next_obs_;
  return is_clipped ? std::nullopt : std::optional(row);
}

std::optional<ReplayBuffer> filtered_rows(const ReplayBuffer& data, const Columns& columns) {
  RowFilter filter(columns);
  if (filter.is_idle()) return std::nullopt;
  ReplayBuffer rows(columns, data.capacity());
  for (std::size_t index = 0; index < data.size(); ++index) {
    const std::optional<Row> row = filter(data[index], data[index].position > 0);
    if (!row || row->position == 0) rows.end_episode();
    if (row)
      rows.append({row->obs, row->action, row->next_obs, row->targets.empty() ? 0 : row->targets[0], row->dt,
                   row->span});
  }
  rows.end_episode();
  require(data.empty() || !rows.empty(),
          "every row has a value at the end of its sensor's range; give --keep clipped");
  return rows;
}

std::optional<ReplayBuffer> training_rows(const ReplayBuffer& data, Columns model) {
  require_same_shape(model, data.columns());
  add_sensors(model, data.columns());
  if (repairs(model, "successors")) require_successors(data);
  return filtered_rows(data, with_clips(model, find_range_ends(data, model)));
}

std::optional<Log> training_log(const Log& log, const Columns& model) {
  if (log.columns.is_regression()) return std::nullopt;
  check_rows(log);
  check_sensors(log.columns);
  Columns columns = log.columns;
  add_sensors(columns, model);
  columns = with_clips(columns, find_range_ends(log));
  if (columns == log.columns && RowFilter(columns).is_idle()) return std::nullopt;
  Log rows = log;
  rows.columns = columns;
  unwrap_counters(rows);
  for (auto signal = rows.obs.begin(); const Saturation& clip : clips_of(columns))
    std::ranges::replace_if(
        *signal++, [&](double value) { return value == clip.low || value == clip.high; }, NAN);
  return rows;
}

void warn_of_clips(const Columns& columns, std::vector<Warning>& warnings) {
  for (const auto* clips : {&columns.clipped_below, &columns.clipped_above}) {
    for (const auto& [name, end] : *clips) {
      warnings.push_back(
          {"clipped", name,
           fmt::format(
               "'{}' goes no {} than {}, but the log does not show the system stopping there. That is "
               "taken as the end of the sensor's range: such values are not learned from, and "
               "predictions go on beyond it. --keep clipped takes it as a wall",
               name, clips == &columns.clipped_below ? "lower" : "higher", end)});
    }
  }
}

}  // namespace credence::detail
