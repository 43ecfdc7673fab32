#pragma once

#include "kernels/common/network.hpp"

namespace credence::detail {

/// One row on the host, without a back end. Writes the units of every layer in turn: the hidden ones, the
/// means, the log scales.
void run_network(const Network& network, const float* theta, const double* inputs, double* units);

}  // namespace credence::detail
