#include "host/act/sparse_network.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <cmath>
#include <limits>
#include <utility>

#include "host/compute/select.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

float to_float(std::string_view what, double value) {
  require(std::abs(value) <= std::numeric_limits<float>::max(),
          "{} is {}, which is past the range of a float", what, value);
  return static_cast<float>(value);
}

SparseRow sparse_row(std::span<const double> values) {
  SparseRow row;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] != 0) row.push_back({static_cast<int>(i), to_float("an observation", values[i])});
  }
  return row;
}

SparseNetwork::SparseNetwork(int inputs, std::vector<int> hidden, int outputs, double noise_scale,
                             const Compute& compute)
    : hidden_(std::move(hidden)),
      network_{.outputs = outputs},
      log_scale_(outputs, static_cast<float>(std::log(noise_scale))),
      compute_(resolve_small_job(compute)),
      places_(inputs, -1) {
  network_ = with_inputs(inputs);
}

// Without a linear path, θ is one block of weights for each input, and then a tail that no input changes.
Network SparseNetwork::with_inputs(int inputs) const {
  return make_network({.inputs = inputs,
                       .hidden = hidden_,
                       .outputs = network_.outputs,
                       .noise = Noise::known,
                       .linear_path = false});
}

std::size_t SparseNetwork::narrow_weights() const {
  return network_.weights - (network_.inputs - width_) * network_.layers[0].units;
}

void SparseNetwork::select(std::span<const SparseRow* const> rows) {
  for (const int input : used_) places_[input] = -1;
  used_.clear();
  for (const SparseRow* row : rows) {
    for (const auto [input, value] : *row) {
      if (places_[input] >= 0) continue;
      places_[input] = static_cast<int>(used_.size());
      used_.push_back(input);
    }
  }
  // Powers of two keep the back ends few.
  width_ = std::min(network_.inputs, static_cast<int>(std::bit_ceil(used_.size())));
  if (!backends_.contains(width_))
    backends_[width_] = make_backend(with_inputs(width_), log_scale_, compute_);
  rows_ = static_cast<int>(rows.size());
  inputs_.assign(rows.size() * width_, 0);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (const auto [input, value] : *rows[row]) inputs_[row * width_ + places_[input]] = value;
  }
}

/// Calls copy(wide index, narrow index, count) for each run of weights that the two layouts share.
template <typename Copy>
void SparseNetwork::for_each_block(std::size_t models, Copy copy) const {
  const std::size_t units = network_.layers[0].units, head = network_.inputs * units;
  for (std::size_t model = 0; model < models; ++model) {
    const std::size_t wide = model * network_.weights, narrow = model * narrow_weights();
    for (std::size_t place = 0; place < used_.size(); ++place) {
      copy(wide + used_[place] * units, narrow + place * units, units);
    }
    copy(wide + head, narrow + width_ * units, network_.weights - head);
  }
}

std::span<const float> SparseNetwork::narrow(std::span<const float> theta, float padding,
                                             std::vector<float>& result) const {
  const std::size_t models = theta.size() / network_.weights;
  result.assign(models * narrow_weights(), padding);
  for_each_block(models, [&](std::size_t wide, std::size_t narrow, std::size_t count) {
    std::copy_n(&theta[wide], count, &result[narrow]);
  });
  return result;
}

void SparseNetwork::widen(std::span<const float> narrowed, std::span<float> result) const {
  std::ranges::fill(result, 0.0F);
  for_each_block(result.size() / network_.weights,
                 [&](std::size_t wide, std::size_t narrow, std::size_t count) {
                   std::copy_n(&narrowed[narrow], count, &result[wide]);
                 });
}

void SparseNetwork::predict(std::span<const float> theta) {
  Backend& backend = *backends_.at(width_);
  backend.load_models(narrow(theta, 0, mean_));
  units_.resize(theta.size() / network_.weights * 2 * network_.outputs * rows_);
  backend.predict(rows_, inputs_, units_);
}

void SparseNetwork::gradient(Estimator estimator, const Particles& particles, const Batch& batch,
                             const EntropyTerm& entropy, const Gradient& gradient) {
  assert(entropy.constant.empty());
  Particles narrowed = particles;
  narrowed.mean = narrow(particles.mean, 0, mean_);
  narrowed.sd = narrow(particles.sd, 1, sd_);
  by_mean_.resize(mean_.size());
  by_log_sd_.resize(mean_.size());
  Backend& backend = *backends_.at(width_);
  backend.write_rows(0, inputs_, batch.targets.first(static_cast<std::size_t>(rows_) * network_.outputs));
  backend.gradient(estimator, narrowed, batch, entropy, {by_mean_, by_log_sd_, gradient.log_likelihood});
  widen(by_mean_, gradient.mean);
  widen(by_log_sd_, gradient.log_sd);
}

}  // namespace credence::detail
