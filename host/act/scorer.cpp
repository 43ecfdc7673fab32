#include "host/act/scorer.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "host/base/statistics.hpp"
#include "host/model/network/state.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

/// Noisy rollouts of each draw, to measure how far the noise spreads. It needs far fewer than the candidates.
constexpr int kNoisyRepeats = 32;

struct Moments {
  double mean = 0, variance = 0;
};

/// Of `value(i)` for each i below `count`, by Welford's recurrence.
Moments moments_of(int count, const auto& value) {
  double mean = 0, squares = 0;
  for (int i = 0; i < count; ++i) {
    const double next = value(i), deviation = next - mean;
    mean += deviation / (i + 1);
    squares += deviation * (next - mean);
  }
  return {mean, squares / count};
}

/// Those of the noise's heaviest tail; infinite for Gaussian noise.
double least_dof(const Posterior& posterior) {
  double least = HUGE_VAL;
  for (const float dof : state_of(posterior).groups.front().dof) least = std::min<double>(least, dof);
  return least;
}

std::span<const double> sequence_of(std::span<const double> actions, const PlannerOptions& options,
                                    int candidate) {
  const std::size_t length = actions.size() / options.candidates;
  return actions.subspan(candidate * length, length);
}

}  // namespace

double Scorer::total_reward(const PlannerOptions& options, std::span<const double> actions, const auto& obs,
                            const auto& learned) {
  const int observed = static_cast<int>(obs_.size());
  const std::size_t action_dim = actions.size() / options.horizon;
  for (int i = 0; i < observed; ++i) next_obs_[i] = obs(0, i);
  double total = 0;
  for (int step = 0; step < options.horizon; ++step) {
    double reward = learned(step);
    if (options.reward || options.terminated) {
      obs_.swap(next_obs_);
      for (int i = 0; i < observed; ++i) next_obs_[i] = obs(step + 1, i);
      // A test such as |x| > limit is false for NaN, which would make a diverged rollout look safe.
      if (!std::ranges::all_of(next_obs_, [](double value) { return std::isfinite(value); })) {
        return std::numeric_limits<double>::quiet_NaN();
      }
    }
    if (options.reward)
      reward = options.reward({obs_, actions.subspan(step * action_dim, action_dim), next_obs_, reward});
    total += reward;
    if (options.terminated && options.terminated(next_obs_)) break;
  }
  return total;
}

void Scorer::add_score(int candidate, double reward) {
  const double excess = limits_.excess(candidate);
  scores_.push_back(std::isfinite(reward + excess) ? Score{excess, reward} : Score{HUGE_VAL, -HUGE_VAL});
}

std::span<const Score> Scorer::score(Draws& draws, const Rollout& rollout, const PlannerOptions& options) {
  draws.rollout(rollout, trajectories_);
  if (!options.limits.empty()) find_bands(draws, rollout, options);
  const int observed = static_cast<int>(rollout.obs.size());
  obs_.resize(observed);
  next_obs_.resize(observed);
  scores_.clear();
  for (int candidate = 0; candidate < rollout.candidates; ++candidate) {
    const auto [mean, variance] = moments_of(trajectories_.draws(), [&](int draw) {
      return total_reward(
          options, sequence_of(rollout.actions, options, candidate),
          [&](int step, int i) {
            return step == 0 ? rollout.obs[i] : trajectories_(draw, candidate, step - 1, i);
          },
          [&](int step) {
            return trajectories_.outputs() > observed ? trajectories_(draw, candidate, step, observed) : 0;
          });
    });
    add_score(candidate, mean - options.disagreement_penalty * std::sqrt(variance));
  }
  return scores_;
}

// The noise is measured along the first candidate alone. With noise of its own, the candidate with the
// luckiest would win.
void Scorer::find_bands(Draws& draws, const Rollout& rollout, const PlannerOptions& options) {
  require(draws.size() > 1 || options.probability == 0,
          "limits need several draws, since one shows nothing of the posterior's spread");
  const double unbiased = draws.size() / std::max(draws.size() - 1.0, 1.0);
  limits_.begin(options, draws.posterior().columns(), rollout.horizon, least_dof(draws.posterior()));
  const std::span<const double> first = sequence_of(rollout.actions, options, 0);
  repeated_.clear();
  for (int r = 0; r < kNoisyRepeats; ++r) repeated_.insert(repeated_.end(), first.begin(), first.end());
  draws.rollout({rollout.obs, repeated_, kNoisyRepeats, rollout.horizon, rollout.dt, rollout.history, true},
                noisy_);

  for (std::size_t limit = 0; limit < options.limits.size(); ++limit) {
    const int obs = limits_.observations()[limit];
    for (int step = 0; step < rollout.horizon; ++step) {
      const double noise =
          moments_of(draws.size() * kNoisyRepeats, [&](int i) {
            const int draw = i / kNoisyRepeats;
            return std::pow(noisy_(draw, i % kNoisyRepeats, step, obs) - trajectories_(draw, 0, step, obs),
                            2);
          }).mean;
      for (int candidate = 0; candidate < rollout.candidates; ++candidate) {
        const auto [mean, variance] =
            moments_of(draws.size(), [&](int draw) { return trajectories_(draw, candidate, step, obs); });
        limits_.band(candidate, step, limit) = {mean, std::sqrt(unbiased * variance + noise)};
      }
    }
  }
}

std::span<const Score> Scorer::score(const ModelState& now, std::span<const double> actions,
                                     const PlannerOptions& options) {
  const Columns& columns = now.model().columns();
  // An action may act on its own row's observations, so the limits hold from that row on.
  const int rows = options.horizon + 1;
  limits_.begin(options, columns, rows, HUGE_VAL);
  forecast_.run(now, actions, options.candidates, options.horizon, options.dt.value_or(0));
  obs_.resize(columns.obs.size());
  next_obs_.resize(columns.obs.size());
  returns_.resize(options.disagreement_penalty == 0 ? 0 : now.model().summary().components);
  scores_.clear();
  for (int candidate = 0; candidate < options.candidates; ++candidate) {
    for (std::size_t limit = 0; limit < options.limits.size(); ++limit) {
      const int obs = limits_.observations()[limit];
      for (int row = 0; row < rows; ++row)
        limits_.band(candidate, row, limit) = {forecast_.median(candidate, row, obs),
                                               forecast_.sd(candidate, row, obs)};
    }
    const auto return_of = [&](const auto& obs) {
      return total_reward(options, sequence_of(actions, options, candidate), obs,
                          [](int /*step*/) { return 0.0; });
    };
    const double reward = return_of([&](int row, int i) { return forecast_.median(candidate, row, i); });
    for (std::size_t c = 0; c < returns_.size(); ++c) {
      const double gap = std::abs(
          return_of([&](int row, int i) { return forecast_.of_component(c, candidate, row, i); }) - reward);
      returns_[c] = std::isnan(gap) ? HUGE_VAL : gap;
    }
    add_score(candidate,
              returns_.empty() ? reward : reward - options.disagreement_penalty * median(returns_) / kZ50);
  }
  return scores_;
}

}  // namespace credence::detail
