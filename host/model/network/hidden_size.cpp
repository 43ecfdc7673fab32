#include "host/model/network/hidden_size.hpp"

#include <cmath>

#include "host/base/arrays.hpp"
#include "kernels/common/activation.hpp"

namespace credence::detail {

double hidden_size(const Network& network, std::span<const float> theta, std::span<const float> inputs) {
  if (network.depth == 0) return 0;
  const std::size_t rows = inputs.size() / network.inputs;
  double squares = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    Eigen::ArrayXf values = as_array(part_of(inputs, row, rows));
    for (const Layer& layer : std::span(network.layers).first(network.depth)) {
      Eigen::ArrayXf sums = as_array(theta.subspan(layer.bias(), layer.units));
      for (int k = 0; k < layer.previous; ++k)
        sums += values[k] * as_array(theta.subspan(layer.offset + k * layer.units, layer.units));
      values = sums.unaryExpr([&](float sum) { return activate(network.activation, sum); });
    }
    squares += values.square().mean();
  }
  return std::sqrt(squares / static_cast<double>(rows));
}

}  // namespace credence::detail
