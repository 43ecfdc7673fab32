#include "host/learn/estimator/flow_trainer.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace credence::detail {

FlowParticles FlowTrainer::draw(const Flow& flow, Random& random, int particles) {
  z_.resize(static_cast<std::size_t>(particles) * flow.dim);
  log_q_.assign(particles, -flow.dim * std::log(2 * std::numbers::pi) / 2);
  for (std::size_t i = 0; i < z_.size(); ++i) {
    z_[i] = random.normal();
    log_q_[i / flow.dim] -= z_[i] * z_[i] / 2;
  }
  pass_.forward(flow, z_, log_q_);
  return {z_, log_q_};
}

double FlowTrainer::step(Flow& flow, AdamState& moments, std::size_t step, std::span<const double> w,
                         double learning_rate) {
  double sum = 0, count = 0;
  for (const double value : w) {
    if (std::isnan(value)) continue;
    sum += value;
    ++count;
  }
  const double mean = sum / count;
  double squares = 0;
  weights_.resize(w.size());
  for (std::size_t i = 0; i < w.size(); ++i) {
    weights_[i] = std::isnan(w[i]) ? 0 : w[i] - mean;
    squares += weights_[i] * weights_[i];
  }
  // (w_i − the mean of the others) / N is (w_i − the mean of all) / (N − 1). A step whose w spread by more
  // than a nat is scaled down: one stray particle would otherwise swamp Adam's moments for a thousand steps.
  const double divisor = std::max(count - 1, 1.0) * std::max(std::sqrt(squares / count), 1.0);
  for (double& weight : weights_) weight /= divisor;
  std::vector<float>& phi = flow.phi;
  gradient_.resize(phi.size());
  pass_.score(flow, weights_, gradient_);
  moments.resize(phi.size());
  adam_direction(moments.first, moments.second, step, gradient_);
  // Every coordinate adds its noise to each w, and so to the gradient of all the others.
  const auto rate = static_cast<float>(learning_rate * std::min(1.0, 8.0 / flow.dim));
  for (std::size_t k = 0; k < phi.size(); ++k) phi[k] += rate * gradient_[k];
  return mean;
}

}  // namespace credence::detail
