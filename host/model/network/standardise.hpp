#pragma once

#include "host/model/network/transform.hpp"

namespace credence::detail {

enum class Scaling {
  none,
  columns,      ///< each to a mean of 0 and a standard deviation of 1
  decorrelate,  ///< and stretch the directions in which nearly collinear inputs differ
};

/// Learns the standardiser of a transform that does not have one yet.
void standardise(Transform& transform, const ReplayBuffer& data, Scaling scaling);

}  // namespace credence::detail
