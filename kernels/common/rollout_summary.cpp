#include "kernels/common/rollout_summary.hpp"

namespace credence::detail {

void reduce_on_host(const RecordedShape& shape, std::span<const float> recorded, std::span<const float> noisy,
                    const RolloutSummary& summary) {
  RolloutReduction reduction(shape, summary);
  reduction.recorded = recorded.data(), reduction.noisy = noisy.data();
  for (std::size_t i = 0; i < reduction.size(); ++i) reduction(i);
  const RolloutQuantiles quantiles{shape.models, summary.quantiles.size() / RolloutQuantiles::kLines,
                                   recorded.data(), summary.quantiles.data()};
  for (std::size_t i = 0; i < summary.quantiles.size(); ++i) quantiles(i);
}

void HostSummariser::run(Backend& backend, int models, const Recurrence& recurrence,
                         const RolloutSummary& summary) {
  const RecordedShape shape = recorded_shape(models, recurrence);
  if (summary.recorded.empty()) recorded_.resize(shape.values_of_a_candidate() * recurrence.candidates);
  const std::span<float> recorded = summary.recorded.empty() ? recorded_ : summary.recorded;
  backend.rollout(recurrence, recorded);
  if (!summary.noise.empty()) {
    noisy_.resize(shape.values_of_a_candidate() * summary.noisy.candidates);
    backend.rollout(summary.noisy, noisy_);
  }
  reduce_on_host(shape, recorded, noisy_, summary);
}

}  // namespace credence::detail
