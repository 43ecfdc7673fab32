#pragma once

#include <credence/posterior.hpp>

#include "host/model/state_space/mixture.hpp"

// Raw draws from q simulate far worse than its mean does, since the weights act along curved valleys. So a
// draw is a probe's length from its component's mean, and what that changes in the outputs is magnified.
namespace credence::detail {

/// The mixture with draws in random directions in place of each component's probes: the same number for each,
/// and `draws.count` or just over in all. Its variances estimate those of the whole mixture.
Mixture drawn_mixture(const Mixture& mixture, const DrawOptions& draws);

inline std::size_t draws_of(const Mixture::Component& component) {
  return component.particles.size() / component.shape.weights() - 1;
}

/// Turns a draw's difference from its component's mean into that of a draw from q.
double draw_gain(const Mixture& drawn, const Mixture::Component& component);

}  // namespace credence::detail
