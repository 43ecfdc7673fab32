#pragma once

#include <cstdint>
#include <vector>

#include "host/act/model_steps.hpp"
#include "kernels/common/random.hpp"

namespace credence::detail {

/// Of the rows that are drawn, the shares that are not drawn from all alike.
struct ReplayMix {
  double recent = 0;  ///< from the latest rows
  double rare = 0;    ///< from a kind of outcome that is drawn first: a band of rewards, or the task's end
  int lead = 0;       ///< a rare row stands for any of so many before it, in its episode
  bool StepMark::*needs = nullptr;  ///< only rows with this mark, of which there must be one
};

/// The least and the greatest of some values, and how many of them are at each.
struct Extremes {
  double low = HUGE_VAL, high = -HUGE_VAL;
  double at_low = 0, at_high = 0;

  void include(double value);
  /// 0 for one too small for a float's square, such as that of a narrow Gaussian's tail.
  [[nodiscard]] double range() const { return high - low > 1e-12 ? high - low : 0; }
};

/// What an agent's steps hold at one round, and which of them it learns from.
class AgentReplay {
 public:
  /// The steps must outlive it.
  explicit AgentReplay(const ModelSteps& all);

  [[nodiscard]] std::uint32_t draw(const ReplayMix& mix, Random& random) const;

  const ModelSteps& steps;
  std::vector<Extremes> obs;
  Extremes rewards;
  bool can_end = false;
  /// How often the task has ended, and how often a run of steps of another kind than the usual one has begun.
  std::size_t ends = 0, rare_events = 0;

 private:
  std::vector<std::vector<std::uint32_t>> kinds_;  // none is empty
};

}  // namespace credence::detail
