#include "host/learn/fit/rescale.hpp"

#include <algorithm>
#include <cmath>

#include "host/base/statistics.hpp"

namespace credence::detail {

namespace {

constexpr float kFarMore = 3;

/// The median size of an output's residuals under the first component's mean, which outliers do not move.
float usual_miss(const Network& network, const EncodedRows& rows, const MeanField& q, std::size_t output) {
  const std::size_t inputs = network.inputs, outputs = network.outputs;
  std::vector<float> misses(rows.targets.size() / outputs);
  for (std::size_t row = 0; row < misses.size(); ++row) {
    float miss = rows.targets[row * outputs + output] - q.mean[inputs * outputs + output];
    for (std::size_t k = 0; k < inputs; ++k)
      miss -= rows.inputs[row * inputs + k] * q.mean[k * outputs + output];
    misses[row] = std::abs(miss);
  }
  return static_cast<float>(median(misses));
}

}  // namespace

void rescale_linear(const EncodedRows& rows, Group& linear, TrainerState& trainer) {
  const Network& network = linear.network;
  const std::size_t outputs = network.outputs, weights = network.weights;
  MeanField& q = linear.q;
  for (std::size_t j = 0; j < outputs; ++j) {
    const std::size_t bias = network.inputs * outputs + j;
    const float miss = usual_miss(network, rows, q, j), factor = miss / trainer.step_scale[bias];
    if (!(factor > kFarMore)) continue;
    trainer.restart();  // its moments are of another scale
    for (std::size_t k = j; k <= bias; k += outputs) trainer.step_scale[k] *= factor;
    for (std::size_t first = 0; network.noise != Noise::known && first < q.mean.size(); first += weights) {
      float& log_scale = q.mean[first + weights - outputs + j];
      const float widening = std::max(miss / std::exp(log_scale), 1.0F);
      log_scale += std::log(widening);
      for (std::size_t k = first + j; k <= first + bias; k += outputs) q.log_sd[k] += std::log(widening);
    }
  }
}

}  // namespace credence::detail
