// Many-step predictions under the logged actions, and their scores.
#include <credence/draws.hpp>
#include <credence/evaluate.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/model/draws/questions.hpp"
#include "host/model/network/state.hpp"
#include "host/use/score/band_scores.hpp"
#include "host/use/score/logged_rollout.hpp"
#include "kernels/common/require.hpp"

namespace credence {

namespace {

constexpr std::size_t kChunkTrajectoryValues = 1 << 23;

/// Rolls the draws out from rows of a log, a chunk of starts at a time.
class Replayer {
 public:
  Replayer(const Posterior& posterior, const ReplayBuffer& data, int horizon, const DrawOptions& options)
      : model_(detail::state_of(posterior).model),
        data_(data),
        horizon_(horizon),
        draws_(posterior, options) {
    detail::require(!model_.columns.is_regression(),
                    "a horizon needs a model of transitions, and this is a regression");
    detail::require_range("the horizon", horizon, 1, limits::kHorizon);
  }

  /// Calls `read(index, candidate, steps)` for each of `starts`, while `sorted` can answer for that
  /// candidate.
  void for_each(std::span<const std::size_t> starts, const FractionCallback& progress, const auto& read) {
    const std::size_t each = static_cast<std::size_t>(draws_.size()) * horizon_ * model_.network.outputs;
    const std::size_t chunk = std::max<std::size_t>(1, kChunkTrajectoryValues / each);
    for (std::size_t first = 0; first < starts.size(); first += chunk) {
      const detail::LoggedRollout logged(
          model_, data_, starts.subspan(first, std::min(chunk, starts.size() - first)), horizon_);
      draws_.rollout(logged.rollout(/*noise=*/true), trajectories_);
      for (int c = 0; c < trajectories_.candidates(); ++c) read(first + c, c, logged.length(c));
      if (progress) progress(std::min(1.0, 1.0 * (first + chunk) / starts.size()));
    }
  }

  /// One output at one step under every draw, in rising order.
  std::span<const double> sorted(int candidate, int step, int output) {
    values_.resize(draws_.size());
    for (int d = 0; d < draws_.size(); ++d) values_[d] = last_finite(d, candidate, step, output);
    std::ranges::sort(values_);
    return values_;
  }

 private:
  /// An unstable draw overflows in the end. It then stays at its last value, far out on its own side of the
  /// rest.
  [[nodiscard]] double last_finite(int draw, int candidate, int step, int output) const {
    const auto at = [&](int index) { return trajectories_(draw, candidate, index, output); };
    if (std::isfinite(at(step))) return at(step);
    if (!std::isfinite(at(0)))
      throw Error("a prediction overflows: its start is too far from the training data");
    int finite = 0;
    for (int lost = step; lost - finite > 1;) {
      const int middle = (finite + lost) / 2;
      (std::isfinite(at(middle)) ? finite : lost) = middle;
    }
    return at(finite);
  }

  const detail::NetworkModel& model_;
  const ReplayBuffer& data_;
  int horizon_;
  Draws draws_;
  Trajectories trajectories_;
  std::vector<double> values_;
};

/// The k-th of n sorted values stands at (k + 1) / (n + 1), so an interval covers a further value at its
/// stated rate.
double quantile_of(std::span<const double> sorted, double level) {
  const auto count = static_cast<double>(sorted.size());
  const double place = std::clamp(level * (count + 1) - 1, 0.0, count - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   place - static_cast<double>(below));
}

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

std::vector<std::size_t> starts_with_room(const ReplayBuffer& data, int horizon) {
  std::vector<std::size_t> all;
  for (std::size_t last = 0; last < data.size(); ++last) {
    if (data[last].position + 1 >= static_cast<std::size_t>(horizon)) all.push_back(last + 1 - horizon);
  }
  detail::require(!all.empty(), "no episode has {} steps: use a shorter horizon", horizon);
  return detail::spread_starts(all);
}

double logged_output(const Row& row, std::size_t output) {
  return output < row.next_obs.size() ? row.next_obs[output] : row.targets[output - row.next_obs.size()];
}

detail::OutputRanges ranges_of(const detail::Transform& transform, const ReplayBuffer& data) {
  // A log that hardly moves still leaves room for a few of the model's usual steps.
  constexpr double kLeastSteps = 5;
  detail::OutputRanges ranges(transform.outputs());
  for (int j = 0; j < transform.outputs(); ++j) {
    if (j < transform.obs() && transform.is_angle(j)) ranges.set_angle(j, 1 / transform.radians(j));
    for (std::size_t row = 0; row < data.size(); ++row) {
      // Rows that are only replayed need not have the model's reward.
      const bool logged = j < transform.obs() || !data[row].targets.empty();
      const double value = logged ? logged_output(data[row], j) : transform.standardiser.target_shift[j];
      for (const double steps : {-kLeastSteps, kLeastSteps})
        ranges.include(j, value + steps * transform.unit(j, 0));
    }
  }
  return ranges;
}

/// Scores one step of one candidate by its median: over many steps a few draws can be unstable, and one of
/// them would rule a mean.
void score_step(const detail::Transform& transform, Replayer& replayer, int candidate, int step,
                const Row& row, detail::BandScores& scores) {
  std::vector<detail::Band> bands;
  std::vector<double> medians;
  for (int j = 0; j < transform.outputs(); ++j) {
    const std::span<const double> sorted = replayer.sorted(candidate, step, j);
    medians.push_back(quantile_of(sorted, 0.5));
    bands.push_back({quantile_of(sorted, 0.05), medians.back(), quantile_of(sorted, 0.95)});
  }
  for (int j = 0; j < transform.outputs(); ++j) {
    scores.add(j, step,
               j < transform.obs() ? transform.aligned(j, row.next_obs, medians) : logged_output(row, j),
               bands[j]);
  }
}

}  // namespace

std::vector<Fan> replay(const Posterior& posterior, const ReplayBuffer& data,
                        std::span<const std::size_t> starts, int horizon, const DrawOptions& options) {
  const detail::NetworkModel& model = detail::state_of(posterior).model;
  detail::check_data(model, data, false);
  for (const std::size_t start : starts) {
    detail::require(start < data.size(), "the start is row {}, but the data has {} rows", start, data.size());
  }
  Replayer replayer(posterior, data, horizon, options);
  const detail::OutputRanges ranges = ranges_of(model.transform, data);
  std::vector<Fan> fans;
  replayer.for_each(starts, {}, [&](std::size_t index, int candidate, int steps) {
    Fan& fan = fans.emplace_back(Fan{.start = starts[index], .horizon = steps});
    for (int step = 0; step < steps; ++step) {
      for (int j = 0; j < model.network.outputs; ++j) {
        const auto values = replayer.sorted(candidate, step, j);
        fan.mean.push_back(mean_of(values));
        fan.q05.push_back(quantile_of(values, 0.05));
        fan.q25.push_back(quantile_of(values, 0.25));
        fan.q50.push_back(quantile_of(values, 0.5));
        fan.q75.push_back(quantile_of(values, 0.75));
        fan.q95.push_back(quantile_of(values, 0.95));
      }
    }
    fan.runaway = detail::first_runaway(fan, ranges);
  });
  return fans;
}

HorizonEvaluation evaluate_horizon(const Posterior& posterior, const ReplayBuffer& data, int horizon,
                                   const DrawOptions& options, const FractionCallback& progress) {
  const detail::NetworkModel& model = detail::state_of(posterior).model;
  detail::check_data(model, data, true);
  Replayer replayer(posterior, data, horizon, options);
  const std::vector<std::size_t> starts = starts_with_room(data, horizon);
  detail::BandScores scores(ranges_of(model.transform, data), model.columns.outputs());
  replayer.for_each(starts, progress, [&](std::size_t index, int candidate, int steps) {
    score_step(model.transform, replayer, candidate, steps - 1, data[starts[index] + steps - 1], scores);
  });
  return scores.of_horizon(starts.size());
}

FreeRunEvaluation evaluate_free_run(const Posterior& posterior, const ReplayBuffer& data,
                                    const DrawOptions& options, const FractionCallback& progress) {
  const detail::NetworkModel& model = detail::state_of(posterior).model;
  detail::require(!model.columns.is_regression(),
                  "a free run needs a model of transitions, and this is a regression");
  detail::check_data(model, data, true);
  const std::size_t history = std::min(model.transform.history(), limits::kWarmUp - 1);
  std::vector<std::size_t> starts;
  std::size_t longest = 0, rows = 0;
  for (std::size_t row = 0; row < data.size(); ++row) {
    const std::size_t position = data[row].position;
    if (position < history) continue;
    if (position == history) starts.push_back(row);
    longest = std::max(longest, position + 1 - history);
    ++rows;
  }
  detail::require(rows > 0, "no episode is longer than the model's warm-up of {} rows", history + 1);
  detail::require(longest <= limits::kHorizon,
                  "an episode has {} steps, but a model from fit can run free for {} at most", longest,
                  limits::kHorizon);
  Replayer replayer(posterior, data, static_cast<int>(longest), options);
  detail::BandScores scores(ranges_of(model.transform, data), model.columns.outputs());
  replayer.for_each(starts, progress, [&](std::size_t index, int candidate, int steps) {
    for (int step = 0; step < steps; ++step) {
      score_step(model.transform, replayer, candidate, step, data[starts[index] + step], scores);
    }
  });
  return scores.of_free_run(static_cast<int>(history) + 1, rows);
}

}  // namespace credence
