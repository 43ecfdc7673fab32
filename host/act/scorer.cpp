#include "host/act/scorer.hpp"

#include <algorithm>
#include <cmath>

#include "host/base/statistics.hpp"
#include "host/model/quantiles.hpp"

namespace credence::detail {

double Scorer::total_reward(const Forecast& forecast, std::span<const double> path, int candidate,
                            std::span<const double> actions, const PlannerOptions& options) const {
  const std::size_t action_dim = actions.size() / options.candidates / options.horizon;
  actions = actions.subspan(static_cast<std::size_t>(candidate) * options.horizon * action_dim);
  double total = 0;
  for (int step = 0; step < options.horizon; ++step) {
    const std::span<const double> next =
                                      path.subspan(forecast.place(candidate, step + 1, 0), forecast.outputs),
                                  next_obs = next.first(observed_);
    // A test such as |x| > limit is false for NaN, which would make a diverged rollout look safe.
    if ((options.reward || options.terminated) &&
        !std::ranges::all_of(next_obs, [](double value) { return std::isfinite(value); }))
      return NAN;
    const double learned = next.size() > observed_ ? next.back() : 0;
    total += options.reward
                 ? options.reward({path.subspan(forecast.place(candidate, step, 0), observed_),
                                   actions.subspan(step * action_dim, action_dim), next_obs, learned})
                 : learned;
    if (options.terminated && options.terminated(next_obs)) break;
  }
  return total;
}

std::span<const Score> Scorer::score(const Forecast& forecast, std::span<const double> actions,
                                     const Columns& columns, const PlannerOptions& options) {
  observed_ = columns.obs.size();
  // An action may act on its own row's observations, so the limits hold from that row on, unless it is known.
  limits_.begin(options, columns, forecast.rows - forecast.known_rows, forecast.dof);
  returns_.resize(forecast.about_centre && options.disagreement_penalty == 0 ? 0 : forecast.paths);
  scores_.clear();
  for (int candidate = 0; candidate < forecast.candidates; ++candidate) {
    for (std::size_t limit = 0; limit < options.limits.size(); ++limit) {
      for (int row = forecast.known_rows; row < forecast.rows; ++row) {
        const std::size_t at = forecast.place(candidate, row, limits_.observations()[limit]);
        limits_.band(candidate, row - forecast.known_rows, limit) = {forecast.centre[at], forecast.sd[at]};
      }
    }
    for (int path = 0; path < std::ssize(returns_); ++path)
      returns_[path] = total_reward(forecast, forecast.path(path), candidate, actions, options);
    double reward = 0, spread = 0;
    if (forecast.about_centre) {
      reward = total_reward(forecast, forecast.centre, candidate, actions, options);
      for (double& gap : returns_) gap = std::isnan(gap - reward) ? HUGE_VAL : std::abs(gap - reward);
      if (!returns_.empty()) spread = median(returns_) / kZ50;
    } else {
      for (const double each : returns_) reward += each / forecast.paths;
      for (const double each : returns_) spread += std::pow(each - reward, 2) / forecast.paths;
      spread = std::sqrt(spread);
    }
    reward -= options.disagreement_penalty * spread;
    const double excess = limits_.excess(candidate);
    scores_.push_back(std::isfinite(reward + excess) ? Score{excess, reward} : Score{HUGE_VAL, -HUGE_VAL});
  }
  return scores_;
}

}  // namespace credence::detail
