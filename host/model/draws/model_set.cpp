#include "host/model/draws/model_set.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/common/density.hpp"
#include "kernels/common/random.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

constexpr int kLeastMatchedDraws = 16;

// Gives each weight exactly its mean and sd across the draws, which takes most of the sampling error out of a
// prediction's mean and spread. A few draws are left alone: each must then be a true sample.
void match_moments(const MeanField& q, int component, std::span<float> draws) {
  const std::size_t weights = q.weights();
  const auto count = static_cast<double>(draws.size()) / static_cast<double>(weights);
  if (count < kLeastMatchedDraws) return;
  const float* mean = &q.mean[component * weights];
  std::vector<double> centre(weights), gain(weights);
  for (std::size_t at = 0; at < draws.size(); at += weights) {
    for (std::size_t k = 0; k < weights; ++k) {
      const double offset = draws[at + k] - mean[k];
      centre[k] += offset / count;
      gain[k] += offset * offset / count;
    }
  }
  for (std::size_t k = 0; k < weights; ++k) {
    const double variance = gain[k] - centre[k] * centre[k];
    gain[k] = variance > 0 ? std::exp(q.log_sd[component * weights + k]) / std::sqrt(variance) : 1;
  }
  for (std::size_t at = 0; at < draws.size(); at += weights) {
    for (std::size_t k = 0; k < weights; ++k) {
      draws[at + k] = static_cast<float>(mean[k] + (draws[at + k] - mean[k] - centre[k]) * gain[k]);
    }
  }
}

std::vector<float> draw_component(const Group& group, int component, const NoiseKey& key, int count) {
  const MeanField& q = group.q;
  std::vector<float> draws(count * q.weights());
  for (int d = 0; d < count; ++d)
    q.draw(key, component, d, std::span(draws).subspan(d * q.weights(), q.weights()));
  match_moments(q, component, draws);
  return draws;
}

std::vector<float> draw_flow(const MeanField& q, const Flow& flow, const NoiseKey& key, int count) {
  const std::size_t weights = q.weights();
  std::vector<double> z(count * weights), log_q(count);
  Random random(key);
  for (double& epsilon : z) epsilon = random.normal();
  flow.apply(z, log_q);
  std::vector<float> draws(z.size());
  q.place(z, draws);
  return draws;
}

/// Lays a group's draw out as θ of the model's network. A linear model is a network whose only weights are
/// its linear path, and the biases of its scale units.
void embed(const Network& network, std::span<const float> draw, std::span<float> theta) {
  if (draw.size() == theta.size()) {
    std::ranges::copy(draw, theta.begin());
    return;
  }
  const std::size_t path = static_cast<std::size_t>(network.inputs + 1) * network.outputs;
  std::ranges::fill(theta, 0.0F);
  std::ranges::copy(draw.first(path), theta.begin() + network.path_offset());
  std::ranges::copy(draw.subspan(path), theta.begin() + network.scale_layer().bias());
}

/// Calls `visit(block, units)` for each block of weights that reads the network's input: inputs × units.
void for_each_input_block(const Network& network, std::span<float> theta, const auto& visit) {
  for (int l = 0; l < network.layer_count(); ++l) {
    const Layer& layer = network.layers[l];
    const bool first = (l == 0 || network.depth == 0) && layer.previous > 0;
    if (first || layer.skip > 0)
      visit(theta.data() + layer.offset + (first ? 0 : layer.previous * layer.units), layer.units);
  }
}

/// Wᵀ(M x) = (Mᵀ W)ᵀ x, for each block of weights W that reads the network's input.
void fold_mixing(const Network& network, std::span<const double> mixing, std::span<float> theta) {
  const int inputs = network.inputs;
  std::vector<double> folded;
  for_each_input_block(network, theta, [&](float* block, int units) {
    folded.assign(static_cast<std::size_t>(inputs) * units, 0);
    for (int k = 0; k < inputs; ++k) {
      for (int feature = 0; feature < inputs; ++feature) {
        const double gain = mixing[k * inputs + feature];
        for (int j = 0; j < units; ++j) folded[feature * units + j] += gain * block[k * units + j];
      }
    }
    std::ranges::copy(folded, block);
  });
}

/// The data says nothing of an action that never varied, and training only moves its weights part of the way
/// to their prior. So it acts through the linear path alone, by weights of N(0, 1) in pairs of opposite
/// signs.
void forget_steady_actions(const NetworkModel& model, std::uint64_t seed, ModelSet& models) {
  const Network& network = model.network;
  Random random({seed, Purpose::draws, 3});
  for (int k = 0; k < network.inputs; ++k) {
    for (int d = 0; d < models.count && model.transform.is_steady(k); ++d) {
      const auto theta =
          std::span(models.theta).subspan(static_cast<std::size_t>(d) * network.weights, network.weights);
      for_each_input_block(network, theta,
                           [&](float* block, int units) { std::fill_n(block + k * units, units, 0.0F); });
      float* path = &theta[network.path_offset() + k * network.outputs];
      for (int j = 0; j < network.outputs; ++j)
        path[j] = d % 2 == 0 ? static_cast<float>(random.normal()) : -path[j - network.weights];
    }
  }
}

}  // namespace

int checked_draw_count(const NetworkModel& model, int count) {
  require_range("the number of draws", count, 1, limits::kParticles);
  require(static_cast<std::size_t>(count) * model.network.weights <= limits::kWorkValues,
          "{} draws of {} weights are past the limit of {} values: ask for fewer draws", count,
          model.network.weights, limits::kWorkValues);
  return count;
}

void draw_models(const PosteriorState& state, std::span<const double> shares, std::uint64_t seed,
                 ModelSet& models) {
  const Network& network = state.model.network;
  const std::vector<double>& mixing = state.model.transform.standardiser.mixing;
  const std::size_t weights = network.weights, outputs = network.outputs;
  models.theta.resize(models.count * weights);
  models.dof.resize(models.count * outputs);

  // Systematic sampling: each component's count is within one of its share, and right on average.
  double reached = Random({seed, Purpose::draws, 2}).uniform();
  int done = 0;
  for (std::uint32_t g = 0; g < state.groups.size(); ++g) {
    const Group& group = state.groups[g];
    const NoiseKey key{seed, Purpose::draws, g};
    for (int component = 0; component < group.size() && done < models.count; ++component) {
      reached += shares.front() * models.count;
      shares = shares.subspan(1);
      const bool last = std::ranges::all_of(shares, [](double share) { return share == 0; });
      const int count = (last ? models.count : std::min(static_cast<int>(reached), models.count)) - done;
      const std::vector<float> draws = group.flow.phi.empty() ? draw_component(group, component, key, count)
                                                              : draw_flow(group.q, group.flow, key, count);
      for (int d = 0; d < count; ++d, ++done) {
        const auto theta = std::span(models.theta).subspan(done * weights, weights);
        embed(network, std::span(draws).subspan(d * group.q.weights(), group.q.weights()), theta);
        if (!mixing.empty()) fold_mixing(network, mixing, theta);
        if (!group.dof.empty())
          std::copy_n(&group.dof[component * outputs], outputs, &models.dof[done * outputs]);
      }
    }
  }
  forget_steady_actions(state.model, seed, models);

  // A scale unit is linear far from the data, so its exponential has no bound. Noise wider than every target
  // that was seen says no more than noise of that width, and would overflow a rollout.
  models.most_log_scale.assign(outputs, kLogScaleBound);
  if (network.noise == Noise::known) models.most_log_scale = state.model.known_log_scale();
  for (std::size_t j = 0; network.noise == Noise::per_input && j < outputs; ++j) {
    const double range = state.model.transform.standardiser.target_range[j];
    models.most_log_scale[j] = static_cast<float>(std::log(range > 0 ? range : 1));
  }
}

}  // namespace credence::detail
