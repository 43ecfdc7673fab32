#include "host/model/network/run_network.hpp"

#include <algorithm>

#include "kernels/common/activation.hpp"

namespace credence::detail {

void run_network(const Network& network, const float* theta, const double* inputs, double* units) {
  const double* previous = inputs;
  for (int l = 0; l < network.layer_count(); ++l) {
    const Layer& layer = network.layers[l];
    std::copy_n(theta + layer.bias(), layer.units, units);
    for (int k = 0; k < layer.fan_in(); ++k) {
      const double value = k < layer.previous ? previous[k] : inputs[k - layer.previous];
      const float* weights = theta + layer.offset + k * layer.units;
#pragma omp simd
      for (int j = 0; j < layer.units; ++j) units[j] += weights[j] * value;
    }
    if (l < network.depth) {
      for (int j = 0; j < layer.units; ++j) units[j] = activate(network.activation, units[j]);
      previous = units;
    }
    units += layer.units;
  }
}

}  // namespace credence::detail
