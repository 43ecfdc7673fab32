#include "host/model/policy.hpp"

#include <algorithm>
#include <cmath>

#include "host/log/columns.hpp"
#include "kernels/common/imagination/team.hpp"

namespace credence {

Columns detail::policy_columns(const Spaces& spaces) {
  const int choices = spaces.action.choices;
  Columns columns =
      Columns::transitions(spaces.obs_dim, choices > 0 ? 1 : static_cast<int>(spaces.action.low.size()));
  columns.action_choices = choices;
  return columns;
}

Eigen::VectorXd detail::outputs_of(const Stack& stack, const float* theta, Eigen::VectorXd h) {
  const Network& network = stack.network;
  for (int l = 0; l <= network.depth; ++l) {
    const Layer& layer = network.layers[l];
    const auto weights = Eigen::MatrixXf::Map(theta + layer.offset, layer.units, layer.previous + 1);
    Eigen::VectorXd sums = weights.col(layer.previous).cast<double>();
    for (int k = 0; k < layer.previous; ++k) sums += h[k] * weights.col(k).cast<double>();
    if (l < network.depth && stack.normalised) {
      sums.array() -= sums.mean();
      sums /= std::sqrt(sums.squaredNorm() / layer.units + imagination::kLeastVariance);
    }
    h = l < network.depth ? sums.cwiseMax(0) : sums;
  }
  return h;
}

std::vector<double> detail::PolicyNetwork::outputs(std::span<const double> obs) const {
  const Network& network = stack.network;
  Eigen::VectorXd input(network.inputs), total = Eigen::VectorXd::Zero(network.outputs);
  for (int j = 0; j < network.inputs; ++j)
    input[j] = (std::clamp(obs[j], units[j].low, units[j].high) - units[j].shift) / units[j].scale;
  for (std::size_t first = 0; first < theta.size(); first += network.weights)
    total += outputs_of(stack, &theta[first], input);
  return {total.begin(), total.end()};
}

std::vector<double> detail::PolicyNetwork::action(std::span<const double> from) const {
  const auto& [low, high, choices] = spaces.action;
  if (choices > 0) return {static_cast<double>(std::ranges::max_element(from) - from.begin())};
  std::vector<double> values(low.size());
  for (std::size_t j = 0; j < values.size(); ++j)
    values[j] = std::lerp(low[j], high[j], (1 + std::tanh(from[j])) / 2);
  return values;
}

const Spaces& Policy::spaces() const { return network_->spaces; }

std::vector<double> Policy::act(std::span<const double> obs) const {
  const bool is_sound =
      std::ssize(obs) == spaces().obs_dim && Eigen::VectorXd::Map(obs.data(), std::ssize(obs)).allFinite();
  if (!is_sound) detail::check_values("obs", obs, detail::policy_columns(spaces()).obs);
  return network_->action(network_->outputs(obs));
}

}  // namespace credence
