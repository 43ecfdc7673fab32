#include "host/log/checks/outliers.hpp"

#include <algorithm>
#include <numbers>

#include "host/base/statistics.hpp"
#include "host/log/checks/text.hpp"
#include "kernels/common/thread_pool.hpp"

// A value is judged by the gap between it and the next most extreme one, not by its distance from the mean.
// Under an exponential tail the chance of a gap of K ranges is about n^−K, whatever the scale; under a power
// law of exponent α it is (1 + K)^−α, whatever n.
namespace credence::io::detail {

namespace {

constexpr std::size_t kBulkRows = 4096;
constexpr std::size_t kLeastBulk = 20;
/// The share at either end that is taken to be the tail. More values than that are a state of the system.
constexpr double kTailShare = 0.1;
/// The gap that makes an outlier, in ranges of the other values.
constexpr double kSignalGap = 5;
constexpr double kRegressionGap =
    20;                             // its columns are often counts and prices, with tails like a power law's
constexpr double kRewardGap = 1e6;  // a goal's reward may be any multiple of a step's
/// Where the other values are all the same, they give no scale. No quantity that is logged reaches this.
constexpr double kOverload = 1e30;
/// A spike's height, in heights of the next highest spike.
constexpr double kSpikeGap = 5;
/// Rows within which an action's effect is looked for.
constexpr std::size_t kResponseRows = 10;

struct Range {
  double low = -HUGE_VAL, high = HUGE_VAL;

  [[nodiscard]] double distance(double value) const { return std::max({low - value, value - high, 0.0}); }
  [[nodiscard]] double width() const { return high - low; }
};

/// Values from rows that are spread over the whole signal.
std::vector<double> spread_values(const Signal& signal) {
  std::vector<double> values;
  // An odd stride does not keep to one phase of signals that take turns.
  for (std::size_t row = 0, stride = signal.size() / kBulkRows | 1; row < signal.size(); row += stride) {
    if (is_present(signal[row])) values.push_back(signal[row]);
  }
  return values;
}

Range central_range(std::vector<double>& values, double tail) {
  return {credence::detail::quantile(values, tail), credence::detail::quantile(values, 1 - tail)};
}

/// Values that are spread over many decades, as concentrations and p-values are, leave wide gaps by nature.
bool spans_decades(const Signal& signal) {
  constexpr double kMostRatio =
      1000;  // of the middle eight tenths' range to the middle half's; a normal's is 1.9
  std::vector<double> values = spread_values(signal);
  if (values.empty()) return false;
  const double half = central_range(values, 0.25).width();
  return half > 0 && central_range(values, kTailShare).width() > kMostRatio * half;
}

/// The range of the values that no gap of `gap` such ranges parts from the middle ones.
Range connected_range(const Signal& signal, Range range, double gap) {
  std::vector<double> far;
  // Values this near are connected whatever else there is, and need no sorting.
  const Range near{range.low - gap * range.width(), range.high + gap * range.width()};
  for (const double value : signal) {
    if (!(value < range.low || value > range.high)) [[likely]]
      continue;
    if (near.distance(value) > 0) {
      far.push_back(value);
    } else {
      range = {std::min(range.low, value), std::max(range.high, value)};
    }
  }
  if (far.empty()) return {};
  const Range middle = range;
  std::ranges::sort(far, {}, [&](double value) { return middle.distance(value); });
  for (std::size_t connected = 0; const double value : far) {
    // A signal that nearly always has one value, such as rare pulses, has no scale until enough others give
    // it one.
    const bool has_scale = middle.width() > 0 || connected++ >= kLeastBulk;
    if (has_scale ? range.distance(value) > gap * range.width() : std::abs(value) >= kOverload) break;
    range = {std::min(range.low, value), std::max(range.high, value)};
  }
  return range;
}

RowList rows_beyond_gap(const Signal& signal, double gap) {
  RowList rows;
  std::vector<double> values = spread_values(signal);
  if (values.size() < kLeastBulk) return rows;
  const Range range = connected_range(signal, central_range(values, kTailShare), gap);
  for (std::size_t row = 0; std::isfinite(range.low) && row < signal.size(); ++row) {
    if (range.distance(signal[row]) > 0) rows.push_back(row);
  }
  return rows;
}

/// Rows of one value, which the signal jumps to and then back from.
struct Spike {
  Log::Episode rows;
  double value, height;
};

/// Calls `visit` for each peak and trough of a stretch, with the smaller of its two sides as its height.
void for_each_spike(const Signal& signal, Log::Episode stretch, double least_height, const auto& visit) {
  double before = NAN, value = NAN;
  std::size_t first = stretch.begin;
  auto cell = signal.begin() + stretch.begin;
  for (std::size_t row = stretch.begin; row < stretch.end; ++row, ++cell) {
    const double after = *cell;
    if (after == value || !is_present(after)) continue;
    const double rise = value - before, fall = value - after;
    const double height = std::min(std::abs(rise), std::abs(fall));
    if (height > least_height && rise * fall > 0) [[unlikely]]
      visit(Spike{{first, row}, value, height});
    before = std::exchange(value, after);
    first = row;
  }
}

/// Twice the step that four in five stay under, since each spike makes two. 0 if there are too few to tell.
double large_step(const FileLog& log, const Signal& signal) {
  std::vector<double> steps;
  for (const Log::Episode stretch : sample_stretches(log, kBulkRows)) {
    std::vector<double> values = copy_of(signal, stretch);
    std::erase_if(values, [](double value) { return !is_present(value); });
    for (std::size_t i = 1; i < values.size(); ++i) {
      if (values[i] != values[i - 1]) steps.push_back(std::abs(values[i] - values[i - 1]));
    }
  }
  return steps.size() < kLeastBulk ? 0 : 2 * credence::detail::quantile(steps, 1 - 2 * kTailShare);
}

/// A blow leaves some observation changed, where a sensor's fault leaves them all as they were.
void drop_blows(const FileLog& log, std::vector<Spike>& spikes) {
  for (const Signal& witness : log.obs) {
    const double step = spikes.empty() ? 0 : large_step(log, witness);
    std::erase_if(spikes, [&](const Spike& spike) {
      const double change = std::abs(witness[spike.rows.end] - witness[spike.rows.begin - 1]);
      return step > 0 && change > kSpikeGap * step * static_cast<double>(spike.rows.rows());
    });
  }
}

/// An observation that moves in small steps shows an error code that is well within a few of its ranges.
RowList spike_rows(const FileLog& log, const Signal& signal) {
  double highest = large_step(log, signal);
  if (highest == 0) return {};
  std::vector<Spike> spikes;
  for (const Log::Episode episode : log.episodes)
    for_each_spike(signal, episode, highest, [&](const Spike& spike) { spikes.push_back(spike); });
  std::ranges::sort(spikes, {}, &Spike::height);
  auto first = spikes.begin();
  for (; first != spikes.end() && first->height <= kSpikeGap * highest; ++first) highest = first->height;
  spikes.erase(spikes.begin(), first);
  drop_blows(log, spikes);
  if (spikes.empty()) return {};

  // An angle that wraps and a contact that closes jump as far, but to values that the signal takes anyway.
  std::vector<bool> in_spike(signal.size());
  for (const Spike& spike : spikes)
    std::fill(in_spike.begin() + spike.rows.begin, in_spike.begin() + spike.rows.end, true);
  Range rest{HUGE_VAL, -HUGE_VAL};
  for (std::size_t row = 0; const double value : signal) {
    if (!in_spike[row++] && is_present(value)) rest = {std::min(rest.low, value), std::max(rest.high, value)};
  }
  RowList rows;
  for (std::size_t row = 0; row < signal.size(); ++row) {
    if (in_spike[row] && rest.distance(signal[row]) > highest) rows.push_back(row);
  }
  return static_cast<double>(rows.size()) <= kTailShare * static_cast<double>(signal.size()) ? rows
                                                                                             : RowList();
}

/// Drops each run of neighbouring suspects that is innocent, unless it is an overload.
void acquit_runs(RowList& suspects, const Signal& accused, const auto& is_innocent) {
  RowList kept;
  for (std::size_t first = 0, end = 1; first < suspects.size(); first = end++) {
    while (end < suspects.size() && suspects[end] == suspects[end - 1] + 1) ++end;
    const Log::Episode run{suspects[first], suspects[end - 1] + 1};
    if (std::abs(accused[run.begin]) >= kOverload || !is_innocent(run))
      kept.insert(kept.end(), suspects.begin() + first, suspects.begin() + end);
  }
  suspects = std::move(kept);
}

/// Whether any of the kResponseRows before a run (`direction` −1), or after it, passes a test. The run's own
/// rows prove nothing, since one fault may fill every channel of a row.
bool any_beside(const FileLog& log, Log::Episode run, int direction, const auto& test) {
  std::size_t row = direction < 0 ? run.begin - 1 : run.end;
  for (std::size_t step = 0; step < kResponseRows && row < log.rows(); ++step, row += direction) {
    if (test(row)) return true;
  }
  return false;
}

/// An observation may go far out after an action did.
void acquit_answers(const FileLog& log, RowList& suspects, const Signal& accused) {
  for (const Signal& action : log.action) {
    std::vector<double> values = suspects.empty() ? std::vector<double>() : spread_values(action);
    if (values.size() < kLeastBulk) continue;
    const Range usual = central_range(values, kTailShare);
    acquit_runs(suspects, accused, [&](Log::Episode run) {
      return any_beside(log, run, -1, [&](std::size_t row) {
        return usual.distance(action[row]) > 2 * usual.width() && std::abs(action[row]) < kOverload;
      });
    });
  }
}

/// A large action that an observation answers is a kick.
void acquit_kicks(const FileLog& log, RowList& suspects, const Signal& accused) {
  for (const Signal& obs : log.obs) {
    const double step = suspects.empty() ? 0 : large_step(log, obs);
    acquit_runs(suspects, accused, [&](Log::Episode run) {
      const double before = obs[std::max<std::size_t>(run.begin, 1) - 1];
      return step > 0 && any_beside(log, run, 1, [&](std::size_t row) {
               const double change = std::abs(obs[row] - (row == run.end ? before : obs[row - 1]));
               return change > 2 * step && change < kOverload;
             });
    });
  }
}

/// A code keeps its value, where a state that is far out moves steadily.
void acquit_transients(RowList& suspects, const Signal& accused) {
  acquit_runs(suspects, accused, [&](Log::Episode run) {
    const std::vector<double> values = copy_of(accused, run);
    return values.size() > 1 && (std::ranges::adjacent_find(values, std::less_equal()) == values.end() ||
                                 std::ranges::adjacent_find(values, std::greater_equal()) == values.end());
  });
}

/// A unit quaternion's parts jump whenever its sign flips, but stay within ±1.
RowList rows_beyond_unit(const Signal& signal) {
  RowList rows = rows_beyond_gap(signal, kSignalGap);
  std::erase_if(rows, [&](std::size_t row) { return std::abs(signal[row]) < 2; });
  return rows;
}

RowList observation_outliers(const FileLog& log, const Signal& signal) {
  RowList rows = rows_beyond_gap(signal, kSignalGap);
  const RowList spikes = spike_rows(log, signal);
  rows.insert(rows.end(), spikes.begin(), spikes.end());
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  acquit_answers(log, rows, signal);
  acquit_transients(rows, signal);
  return rows;
}

/// An angle that crosses its wrap for a moment is far from the rest, but not the short way round.
RowList angle_outliers(const FileLog& log, const Signal& signal, double turn) {
  RowList rows = observation_outliers(log, signal);
  if (rows.empty()) return rows;
  const double middle = credence::detail::median(spread_values(signal));
  Signal centred = signal;
  for (double& angle : centred) {
    if (std::abs(angle) <= turn) angle = credence::detail::nearest_count(angle, middle, turn);
  }
  const RowList far = observation_outliers(log, centred);
  std::erase_if(rows, [&](std::size_t row) { return !std::ranges::binary_search(far, row); });
  return rows;
}

RowList find_outliers(const FileLog& log, const FileLog::Column& column, bool is_obs) {
  if (log.columns.is_regression()) return rows_beyond_gap(column.values, kRegressionGap);
  if (contains(log.columns.quaternion, column.name)) return rows_beyond_unit(column.values);
  if (contains(log.columns.angles, column.name))
    return angle_outliers(log, column.values, 2 * std::numbers::pi);
  if (contains(log.columns.degrees, column.name)) return angle_outliers(log, column.values, 360);
  if (is_obs) return observation_outliers(log, column.values);
  if (!column.is_action) return rows_beyond_gap(column.values, kRewardGap);
  if (log.columns.action_choices > 0) return {};
  RowList rows = rows_beyond_gap(column.values, kSignalGap);
  acquit_kicks(log, rows, column.values);
  return rows;
}

/// With `is_scored`, the cells stay, and their rows are the log's suspects.
void report_cells(FileLog& log, const FileLog::Column& column, const RowList& rows, bool is_scored) {
  if (rows.empty()) return;
  Range rest{HUGE_VAL, -HUGE_VAL};
  for (std::size_t row = 0; const double value : column.values) {
    if (!std::ranges::binary_search(rows, row++) && std::abs(value) < kOverload)
      rest = {std::min(rest.low, value), std::max(rest.high, value)};
  }
  const bool alone = rows.size() == 1;
  const std::string outcome =
      is_scored ? fmt::format("{} scored like the others", alone ? "That cell is" : "Those cells are")
                : fmt::format("{} as missing; --keep outlier takes every value as it is",
                              alone ? "That cell counts" : "Those cells count");
  log.warn("outlier", column.name,
           fmt::format("column {} is {:.6g}{} at {}, and otherwise from {:.4g} to {:.4g}. {}",
                       excerpt(column.name), column.values[rows[0]], alone ? "" : " or as far out",
                       log.places.name(rows), rest.low, rest.high, outcome));
  if (is_scored) return log.suspect(rows);
  for (const std::size_t row : rows) column.values[row] = NAN;
  log.has_blanks = true;
}

}  // namespace

void remove_outliers(FileLog& log, unsigned threads) {
  const std::vector<FileLog::Column> columns = log.named_signals();
  std::vector<RowList> outliers(columns.size());
  // This is the one check that reads every cell, so a long log's columns are shared among the threads.
  constexpr std::size_t kRowsForThreads = 1 << 15;
  credence::detail::share_tasks(log.rows() >= kRowsForThreads ? static_cast<int>(threads) : 1, columns.size(),
                                [&](std::size_t i, int /*thread*/) {
                                  outliers[i] = find_outliers(log, columns[i], i < log.obs.size());
                                });
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (outliers[i].empty() || spans_decades(columns[i].values)) continue;
    // An overload code is how an instrument says that it has no value, so not even a score has one to count.
    RowList missing, scored;
    for (const std::size_t row : outliers[i])
      (log.use == Use::scoring && std::abs(columns[i].values[row]) < kOverload ? scored : missing)
          .push_back(row);
    report_cells(log, columns[i], missing, /*is_scored=*/false);
    report_cells(log, columns[i], scored, /*is_scored=*/true);
  }
}

}  // namespace credence::io::detail
