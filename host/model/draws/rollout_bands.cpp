#include "host/model/draws/rollout_bands.hpp"

#include <algorithm>
#include <cmath>

#include "host/compute/select.hpp"
#include "kernels/common/rollout_summary.hpp"

namespace credence::detail {

RolloutBands::RolloutBands(const PosteriorState& posterior, const DrawOptions& options)
    : predictor_(posterior.model, options),
      shocks_{options.seed, Purpose::shocks},
      is_on_gpu_(resolve_small_job(options.compute).backend == BackendKind::cuda) {
  predictor_.draw(posterior, posterior.shares, options.seed);
}

void RolloutBands::run(const Rollout& rollout) {
  candidates_ = rollout.candidates, horizon_ = rollout.horizon;
  is_reduced_ = is_on_gpu_ && reduce_on_device(rollout);
  if (!is_reduced_) simulator_.run(predictor_, rollout, shocks_, origins_, recorded_);
  ++shocks_.step;
}

bool RolloutBands::reduce_on_device(const Rollout& rollout) {
  const std::optional<Recurrence> recurrence =
      simulator_.recurrence_of(predictor_, rollout, shocks_, origins_);
  if (!recurrence) return false;
  quantiles_.resize(RolloutQuantiles::kLines * horizon_ * origins_.size());
  predictor_.backend().summarise(*recurrence, {.quantiles = quantiles_});
  return std::ranges::all_of(quantiles_, [](double value) { return std::isfinite(value); });
}

// An unstable draw overflows in the end. It then stays at its last value, far out on its own side of the
// rest.
double RolloutBands::last_finite(std::size_t draw, std::size_t column, int step) const {
  const auto value = [&](int index) {
    return origins_[column] + recorded_[(draw * horizon_ + index) * origins_.size() + column];
  };
  if (std::isfinite(value(step))) return value(step);
  if (!std::isfinite(value(0)))
    throw Error("a prediction overflows: its start is too far from the training data");
  int finite = 0;
  for (int lost = step; lost - finite > 1;) {
    const int middle = (finite + lost) / 2;
    (std::isfinite(value(middle)) ? finite : lost) = middle;
  }
  return value(finite);
}

Quantiles RolloutBands::at(int candidate, int step, int output, bool is_rough) {
  constexpr std::size_t kDrawsOfARoughMedian = 9;
  const std::size_t column = output * candidates_ + candidate, draws = predictor_.draws();
  if (is_reduced_) {
    const auto line = [&](std::size_t index) {
      return origins_[column] + quantiles_[(index * horizon_ + step) * origins_.size() + column];
    };
    return {line(0), line(1), line(2), line(3), line(4), line(5)};
  }
  sorted_.resize(is_rough ? std::min(draws, kDrawsOfARoughMedian) : draws);
  for (std::size_t d = 0; d < sorted_.size(); ++d)
    sorted_[d] = last_finite(d * draws / sorted_.size(), column, step);
  return Quantiles::of(sorted_);
}

}  // namespace credence::detail
