#pragma once

#include <span>

#include "kernels/common/network.hpp"

namespace credence::detail {

/// The root mean square of the last hidden layer's values, over rows × the network's inputs. It is 0 without
/// a hidden layer.
double hidden_size(const Network& network, std::span<const float> theta, std::span<const float> inputs);

}  // namespace credence::detail
