#include "host/model/network/hidden_size.hpp"

#include <cmath>

#include "host/base/arrays.hpp"
#include "host/model/network/run_network.hpp"

namespace credence::detail {

double hidden_size(const Network& network, std::span<const float> theta, std::span<const float> inputs) {
  if (network.depth == 0) return 0;
  const std::size_t rows = inputs.size() / network.inputs;
  const int last = network.depth - 1;
  Eigen::ArrayXd units(network.units_before(network.layer_count()));
  double squares = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    const Eigen::ArrayXd values = as_array(part_of(inputs, row, rows)).cast<double>();
    run_network(network, theta.data(), values.data(), units.data());
    squares += units.segment(network.units_before(last), network.layers[last].units).square().mean();
  }
  return std::sqrt(squares / static_cast<double>(rows));
}

}  // namespace credence::detail
