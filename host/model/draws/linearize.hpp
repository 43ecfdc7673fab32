#pragma once

#include <credence/draws.hpp>

#include <span>

#include "host/model/network/model.hpp"

namespace credence::detail {

/// The mean outputs and their Jacobians, averaged over `theta` (draws × weights, acting on features). It is
/// exact: forward-mode differentiation in double, on the host, since one row gives a device nothing to do.
Linearization linearize(const NetworkModel& model, std::span<const float> theta, const Question& question,
                        double dt);

}  // namespace credence::detail
