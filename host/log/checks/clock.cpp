#include "host/log/checks/clock.hpp"

#include <algorithm>
#include <array>
#include <numbers>

#include "host/base/statistics.hpp"
#include "host/log/checks/text.hpp"

namespace credence::io::detail {

namespace {

/// With fewer steps, a run cannot tell its own rate from its gaps, and is held to the file's.
constexpr std::size_t kStepsForOwnRate = 8;
/// Rows from which the clock's habits are learned.
constexpr std::size_t kClockRows = 1 << 14;

std::vector<double> steps_in(const Signal& time, std::span<const Log::Episode> stretches) {
  std::vector<double> steps;
  for (const Log::Episode stretch : stretches) {
    auto at = time.begin() + stretch.begin;
    for (std::size_t row = stretch.begin + 1; row < stretch.end; ++row, ++at) steps.push_back(at[1] - at[0]);
  }
  return steps;
}

/// The lower one, which is a step that was logged and never halfway to a gap.
double lower_median(std::vector<double> steps) {
  if (steps.empty()) return 0;
  if (steps.size() % 2 == 0) steps.push_back(-HUGE_VAL);
  return credence::detail::median(steps);
}

/// The rows of an episode whose step to the next row passes a test.
void find_steps(const Signal& time, Log::Episode episode, const auto& test, RowList& rows) {
  auto at = time.begin() + episode.begin;
  for (std::size_t row = episode.begin; row + 1 < episode.end; ++row) {
    const double now = *at;
    if (test(*++at - now)) rows.push_back(row);
  }
}

void end_for_cause(FileLog& log, const RowList& rows, std::string_view cause, bool loses_rows,
                   std::string_view remedy = "") {
  if (rows.empty()) return;
  log.warn("clock", log.columns.time,
           fmt::format("{} ends {}, first where {} goes from {} to {} ({}){}", cause,
                       counted(rows.size(), "episode"), excerpt(log.columns.time), log.time[rows[0]],
                       log.time[rows[0] + 1], log.places.name(rows), remedy));
  if (loses_rows) log.leave_out(rows.size(), fmt::format("followed by {}", cause));
  log.split_after(rows);
}

/// The stretches, cut wherever a step is outside the limits.
std::vector<Log::Episode> unbroken(const Signal& time, std::span<const Log::Episode> stretches, double least,
                                   double most) {
  std::vector<Log::Episode> runs;
  for (const Log::Episode stretch : stretches) {
    RowList ends;
    find_steps(
        time, stretch, [&](double step) { return step < least || step > most; }, ends);
    ends.push_back(stretch.end - 1);
    for (std::size_t begin = stretch.begin; const std::size_t last : ends)
      runs.push_back({std::exchange(begin, last + 1), last + 1});
  }
  return runs;
}

/// Whether late stamps are made up for by early ones. Where the steps are truly uneven, the time taken by m
/// of them varies √m times as much as one does; around an even rate it varies no more than a burst is long.
bool keeps_an_even_rate(const Signal& time, std::span<const Log::Episode> runs, double mean,
                        double variance) {
  constexpr std::size_t kLeastWindow = 8, kMostWindow = 256;
  const std::size_t window =
      std::min(std::ranges::max(runs, {}, &Log::Episode::rows).rows() / 4, kMostWindow);
  if (window < kLeastWindow) return false;
  std::vector<double> drifts;
  for (const Log::Episode run : runs) {
    for (std::size_t row = run.begin; row + window < run.end; ++row)
      drifts.push_back(std::abs(time[row + window] - time[row] - static_cast<double>(window) * mean));
  }
  // The median of a normal drift's size is 0.67 of its standard deviation.
  return credence::detail::median(drifts) < 0.3 * std::sqrt(static_cast<double>(window) * variance);
}

/// The mean of some sizes, on a log scale, with its standard error.
class LogMean {
 public:
  void add(double size) {
    if (!is_present(size)) return;
    ++count_;
    sum_ += size;
    squares_ += size * size;
  }
  [[nodiscard]] bool is_known() const { return count_ >= kStepsForOwnRate && sum_ > 0; }
  [[nodiscard]] double value() const { return std::log(sum_ / count_); }
  [[nodiscard]] double variance() const { return std::max(squares_ / (sum_ * sum_) - 1 / count_, 0.0); }

 private:
  double count_ = 0, sum_ = 0, squares_ = 0;
};

/// Whether the observations change as much over the short steps as over the long ones.
bool ignores_the_stamps(const FileLog& log, std::span<const Log::Episode> runs, double mean) {
  constexpr double kStandardErrors = 4;
  const auto by_length = [&](const Signal& signal) {
    std::array<LogMean, 2> changes;
    for (const Log::Episode run : runs) {
      for (std::size_t row = run.begin; row + 1 < run.end; ++row)
        changes[log.time[row + 1] - log.time[row] > mean ? 1 : 0].add(
            std::abs(signal[row + 1] - signal[row]));
    }
    return changes;
  };
  const auto [short_steps, long_steps] = by_length(log.time);
  if (!long_steps.is_known()) return false;
  const double stamped = short_steps.is_known() ? long_steps.value() - short_steps.value() : HUGE_VAL;
  bool contradicted = false;
  for (const Signal& signal : log.obs) {
    const auto [over_short, over_long] = by_length(signal);
    if (!over_long.is_known()) continue;
    if (!over_short.is_known()) return false;
    const double seen = over_long.value() - over_short.value();
    const double margin = kStandardErrors * std::sqrt(over_long.variance() + over_short.variance());
    if (seen > std::min(stamped / 2, std::numbers::ln2)) return false;
    contradicted = contradicted || seen + margin < stamped;
  }
  return contradicted;
}

/// Puts the least-squares line through a run's stamps in their place. A run too short for that takes `step`.
void straighten(Signal& time, Log::Episode run, double step) {
  constexpr std::size_t kRowsForOwnSlope = 200;
  const auto rows = static_cast<double>(run.rows());
  const double origin = time[run.begin], middle = (rows - 1) / 2;
  double level = 0, moment = 0;
  for (std::size_t i = 0; i < run.rows(); ++i) {
    level += (time[run.begin + i] - origin) / rows;
    moment += (time[run.begin + i] - origin) * (static_cast<double>(i) - middle);
  }
  const double slope = run.rows() >= kRowsForOwnSlope ? moment / (rows * (rows * rows - 1) / 12) : step;
  for (std::size_t i = 0; i < run.rows(); ++i)
    time[run.begin + i] = origin + (level + slope * (static_cast<double>(i) - middle));
}

}  // namespace

double usual_step(const Log& log) {
  const double sampled = lower_median(steps_in(log.time, sample_stretches(log, kClockRows)));
  return sampled > 0 ? sampled : lower_median(steps_in(log.time, log.episodes));
}

void even_out_clock(FileLog& log) {
  /// Steps that stray less than this share of their mean, on average, scale a change too little to matter.
  constexpr double kLeastUnevenness = 0.15;
  const std::vector<Log::Episode> stretches = sample_stretches(log, kClockRows);
  std::vector<double> steps = steps_in(log.time, stretches);
  if (steps.size() < 4 * kStepsForOwnRate) return;
  const double least = -std::abs(credence::detail::quantile(steps, 0.9));
  const double most = kGapRatio * credence::detail::quantile(steps, 0.99);
  std::erase_if(steps, [&](double step) { return step < least || step > most; });
  const auto count = static_cast<double>(steps.size());
  double mean = 0, deviation = 0, variance = 0;
  for (const double step : steps) mean += step / count;
  for (const double step : steps) {
    deviation += std::abs(step - mean) / count;
    variance += (step - mean) * (step - mean) / count;
  }
  if (mean <= 0 || deviation < kLeastUnevenness * mean) return;
  const std::vector<Log::Episode> runs = unbroken(log.time, stretches, least, most);
  if (!keeps_an_even_rate(log.time, runs, mean, variance) || !ignores_the_stamps(log, runs, mean)) return;

  for (const Log::Episode run : unbroken(log.time, log.episodes, least, most))
    straighten(log.time, run, mean);
  const auto [shortest, longest] = std::ranges::minmax(steps);
  log.warn(
      "clock", log.columns.time,
      fmt::format("the steps of {} run from {:.3g} to {:.3g}, but the observations change as much over the "
                  "short ones as over the long: the rows were stamped on arrival, or by a coarse clock. They "
                  "are given even steps of {:.4g}; --keep clock takes the stamps as they are",
                  excerpt(log.columns.time), shortest, longest, usual_step(log)));
}

void end_at_clock_breaks(FileLog& log, bool loses_rows) {
  const bool had_steps = log.episodes.size() < log.rows();
  RowList stalls;
  for (const Log::Episode episode : log.episodes)
    find_steps(
        log.time, episode, [](double step) { return step <= 0; }, stalls);
  end_for_cause(log, stalls, "a clock that stands still or runs backwards", loses_rows);
  const double usual = usual_step(log);
  require(usual > 0 || !had_steps, "there is no time step: column {} never advances within an episode",
          excerpt(log.columns.time));

  if (!log.repairs("gap")) return;
  // Each run has its own usual step, since one file may hold runs at different rates.
  RowList gaps;
  for (const Log::Episode run : log.episodes) {
    const bool own_rate = run.rows() > kStepsForOwnRate && run.rows() < log.rows();
    const double longest = kGapRatio * (own_rate ? lower_median(steps_in(log.time, {&run, 1})) : usual);
    find_steps(
        log.time, run, [&](double step) { return step > longest; }, gaps);
  }
  end_for_cause(log, gaps, fmt::format("a gap in time of over {} usual steps", kGapRatio), loses_rows,
                "; --keep gap takes it as one long step");
}

void warn_of_days(FileLog& log) {
  constexpr double kFirstDay = 32874, kLastDay = 58440;  // 1990 and 2060
  if (log.time.empty() || log.time.front() < kFirstDay || log.time.front() > kLastDay) return;
  // Seconds since midnight are as large, so the step must be a round number of seconds and not of units.
  const auto is_round = [](double step) {
    const double digits = step / std::pow(10, std::floor(std::log10(step)) - 1);
    return std::abs(digits - std::round(digits)) < 0.02;
  };
  const double step = usual_step(log), seconds = step * 86400;
  if (step == 0 || step >= 1 || is_round(step) || !(is_round(seconds) || is_round(seconds / 60))) return;
  log.warn(
      "clock", log.columns.time,
      fmt::format(
          "column {} counts days, as a spreadsheet's dates do: its step of {:.4g} is {:.4g} s. The model's "
          "unit of time is then a day, for --dt and for other files too",
          excerpt(log.columns.time), step, seconds));
}

void compare_clocks(std::span<const FileLog> logs, double model_step, std::vector<Warning>& warnings) {
  // The common units are 60 or 1,000 times apart. The rates of one rig's logs are seldom over 10 times apart.
  constexpr double kDoubtfulRatio = 25, kImpossibleRatio = 200;
  std::vector<std::pair<double, std::string>> steps;
  if (model_step > 0) steps.emplace_back(model_step, "the model");
  for (const FileLog& log : logs) {
    const double step = log.time.empty() ? 0 : usual_step(log);
    if (step > 0) steps.emplace_back(step, log.summary.path.string());
  }
  if (steps.empty()) return;
  const auto [fine, coarse] = std::ranges::minmax_element(steps);
  const double ratio = coarse->first / fine->first;
  if (ratio < kDoubtfulRatio) return;
  const std::string& column = logs[0].columns.time;
  const std::string difference =
      fmt::format("{} steps by {:.4g} in {} and by {:.4g} in {}, {:.3g} times as much", excerpt(column),
                  fine->first, fine->second, coarse->first, coarse->second, ratio);
  require(
      ratio < kImpossibleRatio,
      "the clocks are in different units: {}. Give them one unit, or --keep clock if the rates do differ so",
      difference);
  warnings.push_back({"clock", column,
                      fmt::format("the clocks may be in different units: {}. They are taken to share one; "
                                  "--keep clock says that they do",
                                  difference)});
}

}  // namespace credence::io::detail
