#include "host/log/checks/align.hpp"

#include <credence/limits.hpp>

#include <algorithm>

#include "host/base/statistics.hpp"
#include "host/log/checks/clock.hpp"
#include "host/log/checks/text.hpp"

namespace credence::io::detail {

namespace {

/// A sample may move this share of the shorter period. Over a half, so that jitter loses none.
constexpr double kNearEnough = 0.75;

/// A signal's values in one episode, with their own times. Without a clock, a row's number is its time.
struct Samples {
  RowList rows;
  std::vector<double> times, values;

  Samples(const FileLog& log, const Signal& signal, Log::Episode episode) {
    auto cell = signal.begin() + episode.begin;
    for (std::size_t row = episode.begin; row < episode.end; ++row, ++cell) {
      if (!is_present(*cell)) continue;
      rows.push_back(row);
      times.push_back(log.time.empty() ? static_cast<double>(row) : log.time[row]);
      values.push_back(*cell);
    }
  }

  /// The interval that this share of its intervals stay under; infinite if it has none.
  [[nodiscard]] double period(double share = 0.5) const {
    std::vector<double> steps;
    for (std::size_t i = 1; i < times.size(); ++i) {
      if (times[i] > times[i - 1]) steps.push_back(times[i] - times[i - 1]);
    }
    return steps.empty() ? INFINITY : credence::detail::quantile(steps, share);
  }
};

/// Each sample goes to the grid time that is nearest, if that is near enough and no other sample is nearer.
std::vector<double> nearest_samples(const Samples& samples, const Samples& grid) {
  if (samples.rows == grid.rows) return samples.values;
  std::vector<double> cells(grid.times.size(), NAN);
  std::vector<double> distances(cells.size(), kNearEnough * std::min(samples.period(), grid.period()));
  for (std::size_t i = 0, at = 0; i < samples.times.size(); ++i) {
    const auto distance_to = [&](std::size_t row) { return std::abs(grid.times[row] - samples.times[i]); };
    while (at + 1 < cells.size() && distance_to(at + 1) <= distance_to(at)) ++at;
    if (distance_to(at) > distances[at]) continue;
    distances[at] = distance_to(at);
    cells[at] = samples.values[i];
  }
  return cells;
}

/// The mean of a held action from each grid time to the next, or a choice's value halfway. A value is held
/// for `longest` at most.
std::vector<double> held_means(const Samples& samples, const Samples& grid, double longest, bool is_choice) {
  std::vector<double> cells(grid.times.size(), NAN);
  const std::size_t count = samples.times.size();
  for (std::size_t at = 0, next = 0; at < cells.size(); ++at) {
    const double begin = grid.times[at], end = grid.times[std::min(at + 1, cells.size() - 1)];
    while (next < count && samples.times[next] <= begin) ++next;
    if (next == 0) continue;
    double value = samples.values[next - 1], since = samples.times[next - 1];
    bool is_known = true;
    // Summed as changes from the first value, so that an action which does not change keeps its bits.
    double mean = value, halfway = value;
    for (; next < count && samples.times[next] < end; since = samples.times[next++]) {
      is_known = is_known && samples.times[next] - since <= longest;
      mean += (samples.values[next] - value) * (end - samples.times[next]) / (end - begin);
      value = samples.values[next];
      if (2 * samples.times[next] <= begin + end) halfway = value;
    }
    if (is_known && end - since <= longest) cells[at] = is_choice ? halfway : mean;
  }
  return cells;
}

/// An action that comes at a steady rate and then stops is not known. One that is logged when it changes is.
double longest_hold(const Samples& action) {
  constexpr std::size_t kLeastSamples = 10;
  const bool steady = action.times.size() >= kLeastSamples && action.period(0.9) < 1.5 * action.period(0.1);
  return steady ? kGapRatio * action.period() : INFINITY;
}

/// Replaces the rows of each episode with those of `grid_of(episode)`, and gives the rows that were kept.
RowList resample(FileLog& log, const auto& grid_of) {
  FileLog even;
  even.columns = log.columns;
  even.size_signals();
  RowList kept;
  const auto extend = [](Signal& signal, const std::vector<double>& cells) {
    signal.insert(signal.end(), cells.begin(), cells.end());
  };
  for (const Log::Episode episode : log.episodes) {
    const Samples grid = grid_of(episode);
    if (grid.rows.empty()) continue;
    for (const auto group : {&Log::obs, &Log::targets}) {
      for (std::size_t i = 0; i < (log.*group).size(); ++i)
        extend((even.*group)[i], nearest_samples({log, (log.*group)[i], episode}, grid));
    }
    for (std::size_t i = 0; i < log.action.size(); ++i) {
      const Samples action(log, log.action[i], episode);
      extend(even.action[i], held_means(action, grid, longest_hold(action), log.columns.action_choices > 0));
    }
    if (!log.time.empty()) extend(even.time, grid.times);
    kept.insert(kept.end(), grid.rows.begin(), grid.rows.end());
    even.add_episode(grid.rows.size());
  }
  static_cast<Log&>(log) = std::move(static_cast<Log&>(even));
  log.places = log.places.select(kept);
  log.done.clear();
  return kept;
}

std::size_t count_samples(const Signal& signal) { return std::ranges::count_if(signal, is_present); }

/// One message may be written before an earlier one of another signal. A signal's own clock only runs
/// backwards between two runs.
void end_where_a_clock_restarts(FileLog& log) {
  const std::vector<FileLog::Column> columns = log.named_signals();
  RowList ends;
  for (const Log::Episode episode : log.episodes) {
    std::vector<double> latest(columns.size(), -HUGE_VAL);
    for (std::size_t row = episode.begin; row < episode.end; ++row) {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        if (!is_present(columns[i].values[row])) continue;
        if (log.time[row] < latest[i]) {
          ends.push_back(row - 1);
          std::ranges::fill(latest, -HUGE_VAL);
        }
        latest[i] = log.time[row];
      }
    }
  }
  if (ends.empty()) return;
  log.warn("clock", log.columns.time,
           fmt::format("a clock that runs backwards ends {}, at {}", counted(ends.size(), "episode"),
                       log.places.name(ends)));
  log.split_after(ends);
}

/// Whether nearly every sample of `slower` has the time of one of `faster`.
bool is_in_step(const FileLog& log, const Signal& slower, const Signal& faster) {
  std::size_t shared = 0;
  for (const Log::Episode episode : log.episodes) {
    const Samples own(log, slower, episode), other(log, faster, episode);
    for (const double time : own.times) shared += std::ranges::binary_search(other.times, time) ? 1 : 0;
  }
  return 10 * shared >= 9 * count_samples(slower);
}

const FileLog::Column& choose_grid(const FileLog& log, const std::vector<FileLog::Column>& columns) {
  const auto samples_of = [](const FileLog::Column& column) { return count_samples(column.values); };
  const auto actions = columns.begin() + std::ssize(log.obs);
  const auto obs = std::ranges::max_element(columns.begin(), actions, {}, samples_of);
  const auto fastest =
      std::ranges::max_element(columns.begin(), actions + std::ssize(log.action), {}, samples_of);
  return is_in_step(log, obs->values, fastest->values) ? *fastest : *obs;
}

void report_rates(FileLog& log, const std::vector<FileLog::Column>& columns, const std::string& grid) {
  std::vector<std::string> counts;
  for (const FileLog::Column& column : columns) {
    const std::size_t samples = count_samples(column.values);
    require(samples > 0, "column {} has no numbers", excerpt(column.name));
    counts.push_back(fmt::format("{} {}", excerpt(column.name), samples));
  }
  log.warn(
      "rates", "",
      fmt::format("the signals are not all logged on each of the {} rows (samples: {}), so they are aligned "
                  "on the samples of {}. An action is held until its next sample; an observation counts "
                  "only in the row that is nearest to its own time",
                  log.rows(), listing(counts), excerpt(grid)));
}

}  // namespace

bool is_intermittent(const Signal& signal) {
  // Cells that go missing at random pass for a slower rate only where over a fifth do.
  std::size_t samples = 0, gaps = 0;
  bool had_sample = false;
  for (const double cell : signal) {
    gaps += had_sample && !is_present(cell) ? 1 : 0;
    had_sample = is_present(cell);
    samples += had_sample ? 1 : 0;
  }
  constexpr std::size_t kLeastGaps = 5;
  return 5 * gaps > samples && (gaps >= kLeastGaps || (gaps == samples && 2 * samples < signal.size()));
}

bool has_several_rates(FileLog& log) {
  if (!log.has_blanks || !log.next_obs.empty() || log.has_successor_rows || !log.repairs("rates"))
    return false;
  return std::ranges::any_of(log.obs, is_intermittent) || std::ranges::any_of(log.action, is_intermittent);
}

void align(FileLog& log) {
  const std::vector<FileLog::Column> columns = log.named_signals();
  const FileLog::Column& grid = choose_grid(log, columns);
  report_rates(log, columns, grid.name);
  const std::size_t rows = log.rows();
  if (log.time.empty()) {
    const auto shares_its_lines = [&](const FileLog::Column& column) {
      return is_in_step(log, column.values, grid.values);
    };
    require(
        3 * count_samples(grid.values) > 2 * rows && std::ranges::all_of(columns, shares_its_lines),
        "the signals are logged on different lines, and need a clock to be aligned on: name it with --time");
    const Signal every_row(rows);
    resample(log, [&](Log::Episode episode) { return Samples(log, every_row, episode); });
    return;
  }
  end_where_a_clock_restarts(log);
  resample(log, [&](Log::Episode episode) { return Samples(log, grid.values, episode); });
  require(log.rows() > 0, "there are no rows of data");
  log.leave_out(rows - log.rows(), "merged into the row of another signal");
}

std::vector<int> keep_measured_rows(FileLog& log) {
  if (!log.has_slow_sensor &&
      (!log.has_blanks || !log.repairs("rates") || std::ranges::none_of(log.obs, is_intermittent)))
    return {};
  const Signal& slowest = *std::ranges::min_element(log.obs, {}, count_samples);
  const std::size_t rows = log.rows();
  const RowList kept = resample(log, [&](Log::Episode episode) { return Samples(log, slowest, episode); });
  log.leave_out(rows - kept.size(), "between two samples of the slowest observation");

  std::vector<int> spans(kept.size(), 1);
  std::vector<double> steps;
  for (const Log::Episode episode : log.episodes) {
    for (std::size_t row = episode.begin; row + 1 < episode.end; ++row) {
      spans[row] = static_cast<int>(std::min<std::size_t>(kept[row + 1] - kept[row], limits::kSpan));
      steps.push_back(spans[row]);
    }
  }
  const double longest = steps.empty() ? 0 : kGapRatio * credence::detail::median(steps);
  RowList gaps;
  for (std::size_t row = 0; row < spans.size() && longest > 0; ++row) {
    if ((spans[row] > longest && log.repairs("gap")) || spans[row] == limits::kSpan) gaps.push_back(row);
  }
  log.leave_out(gaps.size(), "followed by a gap in the slowest observation");
  log.split_after(gaps);
  return spans;
}

}  // namespace credence::io::detail
