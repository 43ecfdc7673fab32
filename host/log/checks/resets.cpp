#include "host/log/checks/resets.hpp"

#include <algorithm>

#include "host/base/statistics.hpp"
#include "host/log/checks/text.hpp"
#include "host/log/least_squares.hpp"

namespace credence::io::detail {

namespace {

using credence::detail::RegressionRows, credence::detail::Regression;

using credence::detail::median;
using credence::detail::quantile;

constexpr std::size_t kSurpriseRows = 4096;
constexpr std::size_t kSurpriseRegressors = 64;
/// A reset is a step that surprises at least this many times as much as nine in ten do.
constexpr double kResetRatio = 3;
/// The chance that a rule here finds resets in a log that has none.
constexpr double kResetFalseAlarm = 1e-4;

/// How far a row's successor lies from a linear model's prediction, in units of the usual distance.
class Surprise {
 public:
  explicit Surprise(const FileLog& log)
      : log_(log), design_{log.obs.size() + log.action.size(), log.obs.size()}, cells_(design_.width()) {
    for (const Log::Episode stretch : sample_stretches(log, kSurpriseRows)) {
      for (std::size_t row = stretch.begin + 1; row + 1 < stretch.end; ++row) design_.add(gather(row));
    }
    constexpr std::size_t kLeastRows = 20;
    if (design_.rows() < kLeastRows) return;
    const bool fits = design_.regressors <= kSurpriseRegressors && design_.rows() >= 5 * design_.regressors;
    fit_.emplace(design_, fits ? design_.regressors : 1);
    std::vector<double> sizes(design_.rows());
    for (std::size_t j = 0; j < design_.outputs; ++j) {
      for (std::size_t i = 0; i < sizes.size(); ++i) sizes[i] = std::abs(fit_->residual(design_.row(i), j));
      const double unit = quantile(sizes, 0.9);
      gains_.push_back(unit > 0 ? 1 / unit : 0);
    }
    for (std::size_t i = 0; i < sizes.size(); ++i) sizes[i] = distance(design_.row(i));
    usual_ = quantile(sizes, 0.9);
  }

  /// 1 is what nine steps in ten stay under. 0 if that cannot be told.
  double operator()(std::size_t row) {
    if (usual_ == 0 || (log_.next_obs.empty() && row + 1 >= log_.rows())) return 0;
    const double size = distance(gather(row)) / usual_;
    return is_present(size) ? size : 0;
  }

  double median_of(const RowList& rows, std::size_t later = 0) {
    std::vector<double> sizes;
    for (const std::size_t row : rows) sizes.push_back((*this)(row + later));
    return median(sizes);
  }

 private:
  std::span<const double> gather(std::size_t row) {
    auto cell = cells_.begin();
    for (const Signal& signal : log_.obs) *cell++ = signal[row];
    for (const Signal& signal : log_.action) *cell++ = signal[row];
    for (std::size_t j = 0; j < log_.obs.size(); ++j)
      *cell++ = (log_.next_obs.empty() ? log_.obs[j][row + 1] : log_.next_obs[j][row]) - log_.obs[j][row];
    return cells_;
  }

  [[nodiscard]] double distance(std::span<const double> cells) const {
    double squares = 0;
    for (std::size_t j = 0; j < gains_.size(); ++j)
      squares += std::pow(fit_->residual(cells, j) * gains_[j], 2);
    return std::sqrt(squares);
  }

  const FileLog& log_;
  RegressionRows design_;
  std::vector<double> cells_, gains_;
  std::optional<Regression> fit_;
  double usual_ = 0;
};

/// Gymnasium gives the row of a reset a reward of exactly 0.
bool rewards_vanish_after(const FileLog& log, const RowList& marks) {
  if (log.targets.empty()) return false;
  const Signal& rewards = log.targets[0];
  if (std::ranges::any_of(marks, [&](std::size_t row) { return rewards[row + 1] != 0; })) return false;
  const double share =
      static_cast<double>(std::ranges::count(rewards, 0.0)) / static_cast<double>(log.rows());
  return std::pow(share, marks.size()) < kResetFalseAlarm;
}

/// The marks after which the rows go on as if nothing had ended.
RowList marks_passed_through(const FileLog& log) {
  RowList marks;
  for (const std::size_t row : log.done) {
    bool goes_on = row + 1 < log.rows();
    for (std::size_t j = 0; goes_on && j < log.next_obs.size(); ++j)
      goes_on = log.next_obs[j][row] == log.obs[j][row + 1];
    if (goes_on) marks.push_back(row);
  }
  return 2 * marks.size() >= log.done.size() ? marks : RowList();
}

/// Moves each episode's end from its mark to the row after it, which holds the episode's last observation.
void end_a_row_later(FileLog& log, const RowList& marks) {
  for (const std::size_t row : marks) {
    const auto next = std::ranges::lower_bound(log.episodes, row + 1, {}, &Log::Episode::begin);
    if (next == log.episodes.end() || next->begin != row + 1) continue;
    ++next->begin;
    ++(next - 1)->end;
  }
  std::erase_if(log.episodes, [](Log::Episode episode) { return episode.rows() == 0; });
}

/// The rows at which a time limit of so many rows would have ended an episode.
RowList ends_by_limit(const FileLog& log, std::size_t limit) {
  RowList ends;
  for (const Log::Episode episode : log.episodes) {
    for (std::size_t end = episode.begin + limit; end < episode.end; end += limit) ends.push_back(end - 1);
  }
  return ends;
}

/// The time limit at whose ends the steps are the most surprising; 0 if chance explains them all. Without a
/// limit, −log of a step's rank is exponential, and the Chernoff bound on their sum gives the level.
std::size_t likeliest_time_limit(const FileLog& log, const std::vector<double>& surprise) {
  constexpr std::size_t kShortest = 5, kLongest = 10000;
  std::vector<double> sorted = surprise;
  std::ranges::sort(sorted);
  std::vector<float> evidence;
  for (const double size : surprise) {
    const auto as_large = sorted.end() - std::ranges::lower_bound(sorted, size);
    evidence.push_back(static_cast<float>(std::log(static_cast<double>(sorted.size()) / as_large)));
  }
  const std::size_t longest =
      std::min(std::ranges::max(log.episodes, {}, &Log::Episode::rows).rows(), kLongest);
  std::size_t best = 0;
  double best_score = std::log(static_cast<double>(longest) / kResetFalseAlarm);
  for (std::size_t limit = kShortest; limit < longest; ++limit) {
    const RowList ends = ends_by_limit(log, limit);
    const auto count = static_cast<double>(ends.size());
    double sum = 0;
    for (const std::size_t row : ends) sum += evidence[row];
    const double score = sum > count ? sum - count - count * std::log(sum / count) : 0;
    if (score <= best_score) continue;
    best = limit;
    best_score = score;
  }
  return best;
}

/// The steps that surprise several times as much as any other does.
RowList lone_jumps(const std::vector<double>& surprise) {
  constexpr double kLeastJump = 10;
  RowList rows;
  double largest_step = 1;
  for (std::size_t row = 0; row < surprise.size(); ++row) {
    if (surprise[row] > kLeastJump) {
      rows.push_back(row);
    } else {
      largest_step = std::max(largest_step, surprise[row]);
    }
  }
  std::ranges::sort(rows, {}, [&](std::size_t row) { return surprise[row]; });
  auto first = rows.begin();
  for (; first != rows.end() && surprise[*first] < kResetRatio * largest_step; ++first)
    largest_step = surprise[*first];
  rows.erase(rows.begin(), first);
  std::ranges::sort(rows);
  return rows;
}

}  // namespace

void remove_autoresets(FileLog& log) {
  RowList resets = marks_passed_through(log);
  if (resets.empty()) return;
  Surprise surprise(log);
  const double at_mark = surprise.median_of(resets), after_mark = surprise.median_of(resets, 1);
  const bool stated = !log.next_obs.empty();
  const bool follows = after_mark > kResetRatio * std::max(at_mark, 1.0) ||
                       (rewards_vanish_after(log, resets) && (stated || after_mark > at_mark));
  if (!follows && !(stated && at_mark > kResetRatio * std::max(after_mark, 1.0))) return;

  if (!follows) resets = log.done;
  if (!stated) end_a_row_later(log, resets);
  for (std::size_t& row : resets) row += follows ? 1 : 0;
  log.warn(
      "reset", "",
      fmt::format("the step from {} is the reset of a vector environment, {} an episode's last row, and is "
                  "left out; --keep reset takes it as a step",
                  log.places.name(resets), follows ? "just after" : "stored as the successor of"));
  if (!stated) return;
  log.leave_out(resets.size(), "a vector environment's reset");
  log.remove(resets);
}

void end_at_hidden_resets(FileLog& log) {
  Surprise surprise(log);
  std::vector<double> sizes(log.rows());
  for (const Log::Episode episode : log.episodes) {
    for (std::size_t row = episode.begin; row + 1 < episode.end; ++row) sizes[row] = surprise(row);
  }
  const std::size_t limit = likeliest_time_limit(log, sizes);
  RowList ends = limit > 0 ? ends_by_limit(log, limit) : RowList();
  if (ends.empty() || surprise.median_of(ends) < kResetRatio) ends.clear();
  const std::string cause =
      ends.empty() ? "" : fmt::format(" after every {} rows, as at a time limit", limit);
  for (const std::size_t row : ends) sizes[row] = 0;
  if (const RowList jumps = lone_jumps(sizes); log.use != Use::scoring) {
    ends.insert(ends.end(), jumps.begin(), jumps.end());
  } else if (!jumps.empty()) {
    log.suspect(jumps);
    log.warn(
        "reset", "",
        fmt::format("no array marks timeouts, and the observations jump after {}, as at a reset. That is "
                    "scored as a step",
                    log.places.name(jumps)));
  }
  std::ranges::sort(ends);
  if (!ends.empty()) {
    log.warn(
        "reset", "",
        fmt::format(
            "no array marks timeouts, and the observations jump{}: an episode is ended at {}. Save "
            "'timeouts' or 'next_observations' to state the ends; --keep reset takes each jump as a step",
            cause, log.places.name(ends)));
    log.split_after(ends);
  } else if (log.done.empty()) {
    log.warn(
        "reset", "",
        fmt::format("no array marks an episode's end, so all {} are taken as one episode. Save 'timeouts' "
                    "or 'next_observations' if there are several",
                    counted(log.rows(), "row")));
  }
}

}  // namespace credence::io::detail
