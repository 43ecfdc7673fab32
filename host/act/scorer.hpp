#pragma once

#include <credence/draws.hpp>
#include <credence/planner.hpp>

#include <span>
#include <vector>

#include "host/act/chance_limits.hpp"
#include "host/model/state_space/state_forecast.hpp"

namespace credence::detail {

/// How good a candidate is. Keeping within the limits comes before any reward.
struct Score {
  double excess = 0;  ///< over the limits
  double reward = 0;  ///< the return, less the penalty on disagreement; −∞ if it or the excess is not finite

  [[nodiscard]] bool is_better_than(const Score& other) const {
    return excess < other.excess || (excess == other.excess && reward > other.reward);
  }
};

/// Says how good candidate action sequences are. It holds work space alone, and a result is valid until the
/// next call.
class Scorer {
 public:
  /// The return is the mean over the draws.
  std::span<const Score> score(Draws& draws, const Rollout& rollout, const PlannerOptions& options);
  /// The return is that of the median. `actions` is candidates × horizon × action.
  std::span<const Score> score(const ModelState& now, std::span<const double> actions,
                               const PlannerOptions& options);

  /// Of the last call.
  [[nodiscard]] const ChanceLimits& limits() const { return limits_; }

 private:
  void find_bands(Draws& draws, const Rollout& rollout, const PlannerOptions& options);
  /// `obs(step, i)` is an observation before that step, and `learned(step)` the step's learned reward.
  double total_reward(const PlannerOptions& options, std::span<const double> actions, const auto& obs,
                      const auto& learned);
  void add_score(int candidate, double reward);

  Trajectories trajectories_, noisy_;
  StateForecast forecast_;
  ChanceLimits limits_;
  std::vector<double> obs_, next_obs_, repeated_, returns_;
  std::vector<Score> scores_;
};

}  // namespace credence::detail
