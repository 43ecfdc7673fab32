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
};

/// Draws `models.count` of them, from each component in proportion to `shares`.
void draw_models(const PosteriorState& state, std::span<const double> shares, std::uint64_t seed,
                 ModelSet& models);

}  // namespace credence::detail
