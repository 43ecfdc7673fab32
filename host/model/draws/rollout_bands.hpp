#pragma once

#include <credence/draws.hpp>

#include <vector>

#include "host/model/draws/simulator.hpp"
#include "host/model/network/state.hpp"
#include "host/model/quantiles.hpp"

namespace credence::detail {

/// The quantiles of rollouts over a posterior's draws. A GPU finds them itself, and sends back no draw.
class RolloutBands {
 public:
  /// The posterior must outlive it.
  RolloutBands(const PosteriorState& posterior, const DrawOptions& options);

  /// Each has noise of its own.
  void run(const Rollout& rollout);
  /// Of the last run. A rough one may be of a few draws.
  Quantiles at(int candidate, int step, int output, bool is_rough);

 private:
  /// False if the host needs the draws: to turn rotations back, to fill in rows, or where one overflows.
  bool reduce_on_device(const Rollout& rollout);
  [[nodiscard]] double last_finite(std::size_t draw, std::size_t column, int step) const;

  Predictor predictor_;
  Simulator simulator_;
  NoiseKey shocks_;
  bool is_on_gpu_, is_reduced_ = false;
  std::size_t candidates_ = 0, horizon_ = 0;
  std::vector<double> origins_, quantiles_, sorted_;
  std::vector<float> recorded_;
};

}  // namespace credence::detail
