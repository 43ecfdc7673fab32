#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/model/network/state.hpp"

namespace credence::detail {

/// Equally weighted draws of θ in the layout of the model's network. The standardiser's mixing is folded in,
/// so they act on features.
struct ModelSet {
  int count = 0;
  std::vector<float> theta;  ///< count × weights
  std::vector<float> dof;    ///< count × outputs; unused for Gaussian noise
  std::vector<float>
      most_log_scale;  ///< by output: the noise's own if that is known, and otherwise a bound on it
};

/// Throws InputError for a count that is out of range, or too large for this model.
int checked_draw_count(const NetworkModel& model, int count);

/// Draws `models.count` of them, from each component in proportion to `shares`.
void draw_models(const PosteriorState& state, std::span<const double> shares, std::uint64_t seed,
                 ModelSet& models);

}  // namespace credence::detail
