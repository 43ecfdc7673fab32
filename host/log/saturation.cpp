#include "host/log/saturation.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "host/log/columns.hpp"
#include "host/log/episodes.hpp"
#include "host/log/least_squares.hpp"
#include "host/log/signals.hpp"
#include "host/log/split.hpp"

// A system that went on beyond the value takes time to come back, and returns at speed. One that stopped
// there leaves as soon as it is no longer pushed. So a model of the other rows is run through each stay both
// ways.
namespace credence::detail {

namespace {

constexpr std::size_t kTrialRows = 8192;
constexpr std::size_t kMostLags = 4, kMostRegressors = 128, kLeastRowsPerRegressor = 5;
/// In rows. The other signals enter through lags of these lengths too, which stand for states that are not
/// logged.
constexpr std::array kTimeConstants{1.0, 3.0, 12.0};
/// The ratio of squared errors that decides. On simulated plants of first and second order, linear or not,
/// the wrong way did not come within it of winning.
constexpr double kClearRatio = 1.25;

/// The two highest values of a signal.
struct Peak {
  void include(double from, double to) {
    if (!is_present(to)) return;
    if (to > value) *this = {.value = to, .second = value, .second_rows = rows, .all_rows = all_rows};
    ++all_rows;
    if (to == value) {
      ++rows;
      if (from < to) ++arrivals;
    } else if (to > second) {
      second = to;
      second_rows = 1;
    } else if (to == second) {
      ++second_rows;
    }
  }
  /// A start that is held is never arrived at, and the top step of a coarse sensor is no more common than the
  /// next.
  [[nodiscard]] bool is_pile() const { return rows >= 10 && arrivals > 0 && rows >= 5 * second_rows; }
  [[nodiscard]] bool is_common() const { return 100 * rows >= all_rows && arrivals >= 2; }

  double value = -HUGE_VAL, second = -HUGE_VAL;
  std::size_t rows = 0, second_rows = 0, all_rows = 0;
  std::size_t arrivals = 0;  ///< rows that come to `value` from below
};

/// An observation's lowest values, negated, and its highest.
struct Peaks {
  void include(double from, double to) {
    low.include(-from, -to);
    high.include(from, to);
  }
  [[nodiscard]] bool has_pile() const { return low.is_pile() || high.is_pile(); }

  Peak low, high;
};

/// A sample of the log. Of a long one, half of that is around rows at the end, which may be rare.
std::vector<Stretch> stretches_with_stays(const Log& log, std::size_t obs, double end) {
  if (log.rows() <= kTrialRows) return log.episodes;
  constexpr std::size_t kWindows = 8, kReach = kTrialRows / (4 * kWindows);
  std::vector<std::size_t> arrivals;
  for (std::size_t row = 1; row < log.rows(); ++row) {
    if (log.obs[obs][row] == end && log.obs[obs][row - 1] != end) arrivals.push_back(row);
  }
  std::vector<Stretch> stretches = sample_stretches(log, kTrialRows / 2);
  for (std::size_t i = 0, count = std::min(arrivals.size(), kWindows); i < count; ++i) {
    const std::size_t row = arrivals[sampled_place(i, count, arrivals.size())];
    const Stretch episode = episode_at(log, row);
    stretches.push_back(
        {row - std::min(row - episode.begin, kReach / 2), std::min(row + 3 * kReach / 2, episode.end)});
  }
  return stretches;
}

/// Both explanations of one end of an observation's range, tried on a sample of the log.
class EndTrial {
 public:
  /// In its units the end is at 0, and the other end at −1.
  EndTrial(const Log& log, std::size_t obs, double end, double other_end, bool other_is_pile) {
    std::vector<const Signal*> drives;
    for (const std::vector<Signal>* group : {&log.action, &log.obs}) {
      for (const Signal& signal : *group) {
        if (&signal != &log.obs[obs] && drives.size() < kMostRegressors) drives.push_back(&signal);
      }
    }
    const std::size_t filters =
        kTimeConstants.size() * drives.size() <= kMostRegressors ? kTimeConstants.size() : 1;
    width_ = filters * drives.size();
    for (const Log::Episode rows : stretches_with_stays(log, obs, end)) {
      Run& run = runs_.emplace_back();
      std::vector<double> filtered(width_, NAN);
      for (std::size_t row = rows.begin; row < rows.end; ++row) {
        for (std::size_t k = 0; k < width_; ++k) {
          const double drive = (*drives[k / filters])[row];
          if (!is_present(drive)) continue;
          filtered[k] = is_present(filtered[k])
                            ? std::lerp(filtered[k], drive, 1 / kTimeConstants.at(k % filters))
                            : drive;
        }
        const double value = (log.obs[obs][row] - end) / (end - other_end);
        if (!is_present(value)) continue;  // a slow sensor's steps are from sample to sample
        run.values.push_back(other_is_pile && log.obs[obs][row] == other_end ? NAN : value);
        run.drives.insert(run.drives.end(), filtered.begin(), filtered.end());
        if (run.values.back() < 0 && levels_.size() < kLeastLevels) levels_.insert(value);
      }
    }
    try_model(kMostLags, /*is_cubic=*/false);
    try_model(kMostLags, /*is_cubic=*/true);
    try_model(1, /*is_cubic=*/true);
  }

  [[nodiscard]] bool shows_wall() const { return kClearRatio * stopping_.error < going_on_.error; }
  [[nodiscard]] bool shows_clip() const { return kClearRatio * going_on_.error < stopping_.error; }
  /// Whether the system is driven beyond the end by over 1% of its range, and does not merely come to rest
  /// there.
  [[nodiscard]] bool is_pushed() const { return going_on_.excess > 0.01 * going_on_.rows_at_end; }
  /// A switch or a gear, whose ends are two of its few values.
  [[nodiscard]] bool is_discrete() const { return levels_.size() < kLeastLevels; }

 private:
  static constexpr std::size_t kLeastLevels = 10;

  struct Run {
    std::vector<double> values, drives;
  };
  /// Sums over the simulated rows.
  struct Outcome {
    double error = HUGE_VAL, excess = 0, rows_at_end = 0;
  };

  /// The regressors of the value after `row`, and a place for that value.
  std::span<double> cells_after(const Run& run, const std::vector<double>& values, std::size_t row) {
    cells_.assign(run.drives.begin() + row * width_, run.drives.begin() + (row + 1) * width_);
    for (std::size_t lag = 0; lag < lags_; ++lag) cells_.push_back(values[row - std::min(lag, row)]);
    const double value = values[row];
    cells_.insert(cells_.end(), {value * value, value * value * value, 0});
    return cells_;
  }

  /// Each explanation keeps the model that suits it best.
  void try_model(std::size_t lags, bool is_cubic) {
    lags_ = lags;
    RegressionRows design{width_ + lags + 2, 1};
    for (const Run& run : runs_) {
      for (std::size_t row = 0, inside = 0; row < run.values.size(); ++row) {
        inside = run.values[row] < 0 ? inside + 1 : 0;
        if (inside <= lags) continue;
        cells_after(run, run.values, row - 1).back() = run.values[row];
        design.add(cells_);
      }
    }
    if (design.rows() < kLeastRowsPerRegressor * design.regressors) return;
    const Regression fit(design, design.regressors - (is_cubic ? 0 : 2));
    for (Outcome* best : {&stopping_, &going_on_}) {
      Outcome outcome{.error = 0};
      for (const Run& run : runs_) simulate(fit, run, best == &stopping_ ? 0 : 1, outcome);
      if (outcome.error < best->error) *best = outcome;
    }
  }

  /// Runs free from each arrival, through the stay and as long again, within limits, and never above
  /// `ceiling`.
  void simulate(const Regression& fit, const Run& run, double ceiling, Outcome& outcome) {
    constexpr std::size_t kMostRowsAfter = 16;
    std::vector<double> values = run.values;
    for (std::size_t row = 1, stay = 0, until = 0; row < values.size(); ++row) {
      const double logged = run.values[row];
      if (row > until && row > 1) {
        if (stay > 0)
          std::copy(&run.values[row - std::min(row, kMostLags)], &run.values[row],
                    &values[row - std::min(row, kMostLags)]);
        stay = 0;
      }
      if (stay == 0 && logged != 0) continue;
      if (logged == 0) until = row + std::clamp(++stay, kMostLags, kMostRowsAfter);
      const double next = -fit.residual(cells_after(run, values, row - 1), 0);
      if (!is_present(next) || !is_present(logged)) continue;
      values[row] = std::clamp(next, stay == 1 && logged == 0 ? 0 : -2.0, ceiling);
      outcome.error += std::pow(std::min(values[row], 0.0) - logged, 2);
      outcome.excess += std::max(values[row], 0.0);
      outcome.rows_at_end += logged == 0 ? 1 : 0;
    }
  }

  std::vector<Run> runs_;
  std::set<double> levels_;
  std::vector<double> cells_;
  std::size_t width_ = 0, lags_ = 0;
  Outcome stopping_, going_on_;
};

void judge(const Log& log, std::size_t obs, const Peaks& peaks, RangeEnds& ends) {
  for (const bool is_high : {false, true}) {
    const Peak &peak = is_high ? peaks.high : peaks.low, &other = is_high ? peaks.low : peaks.high;
    if (!peak.is_pile()) continue;
    const double sign = is_high ? 1 : -1, end = sign * peak.value;
    bool is_wall = true, is_clip = false;
    // A signal that never leaves its end, once there, has no range to judge by.
    if (repairs(log.columns, "clipped") && peak.value > -other.value) {
      const EndTrial trial(log, obs, end, -sign * other.value, other.is_pile());
      // Forces, speeds and levels end at zero by nature, so there it is the clip that has to be shown.
      is_wall = trial.is_discrete() || trial.shows_wall() || (end == 0 && !trial.shows_clip());
      is_clip = !is_wall && trial.is_pushed() && (trial.shows_clip() || peak.is_common());
    }
    const auto side = is_high ? &Saturation::high : &Saturation::low;
    if (is_wall && peak.is_common()) ends.walls[obs].*side = end;
    if (is_clip) ends.clips[obs].*side = end;
  }
}

RangeEnds judge_all(const Log& log, const std::vector<Peaks>& peaks) {
  RangeEnds ends{std::vector<Saturation>(peaks.size()), std::vector<Saturation>(peaks.size())};
  const Columns& columns = log.columns;
  for (std::size_t j = 0; j < log.obs.size(); ++j) {
    const std::string& name = columns.obs[j];
    if (!contains(columns.angles, name) && !contains(columns.degrees, name) &&
        !contains(columns.quaternion, name) && !columns.counters.contains(name))
      judge(log, j, peaks[j], ends);
  }
  return ends;
}

}  // namespace

RangeEnds find_range_ends(const Log& log) {
  std::vector<Peaks> peaks(log.obs.size());
  for (std::size_t j = 0; j < peaks.size(); ++j) {
    for (const Log::Episode episode : log.episodes) {
      double last = NAN;
      for (const double value : copy_of(log.obs[j], episode)) {
        if (is_present(value)) peaks[j].include(std::exchange(last, value), value);
      }
    }
  }
  return judge_all(log, peaks);
}

RangeEnds find_range_ends(const ReplayBuffer& data, const Columns& columns) {
  std::vector<Peaks> peaks(data.columns().obs.size());
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Row row = data[index];
    for (std::size_t j = 0; j < peaks.size(); ++j) peaks[j].include(row.obs[j], row.next_obs[j]);
  }
  Log log = std::ranges::any_of(peaks, &Peaks::has_pile) ? to_log(data) : Log();
  log.columns = columns;
  return judge_all(log, peaks);
}

}  // namespace credence::detail
