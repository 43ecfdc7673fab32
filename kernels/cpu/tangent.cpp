#include "kernels/cpu/tangent.hpp"

#include <algorithm>
#include <cassert>

namespace credence::detail::cpu {

TangentWorker::TangentWorker(const Context& context)
    : context_(context),
      network_(context.network),
      simd_(context.simd),
      pairs_(tangent_simd(context.simd.name)),
      layers_(context),
      tile_(network_),
      layer_count_(network_.layer_count() - (has_known_noise() ? 1 : 0)),
      variances_(network_.weights),
      noise_(noise_size(network_.units_before(layer_count_) + kHeldTiles * kTileRows + 3)),
      pulled_(tile_size(widest_layer(network_))),
      mean_kernels_(tile_size(network_.outputs)) {
  for (int l = 0; l < network_.layer_count(); ++l) {
    // Known noise has no scale units, but the head writes their slopes all the same.
    const int units = l < network_.depth ? layers_[l].units : network_.outputs, hidden = layers_[l].hidden;
    LayerTiles& tiles = tiles_[l];
    for (Floats* tile : {&tiles.slope, &tiles.inverse_spread[0], &tiles.inverse_spread[1]})
      tile->resize(tile_size(units));
    if (has_shared_part(l)) {
      for (Floats* tile : {&tiles.shared_centre, &tiles.shared_variance}) tile->resize(tile_size(units));
      for (TileArray* held : {&tiles.by_mean_sum, &tiles.by_variance_sum}) held->resize(kHeldTiles, units);
    }
    if (hidden > 0) {
      for (TileArray* held : {&tiles.by_mean, &tiles.by_variance}) held->resize(2 * kHeldTiles, units);
    }
    if (l >= network_.depth) continue;
    tiles.at_mean.resize(tile_size(units));
    for (TileArray* held : {&tiles.units, &tiles.squares}) {
      held->resize(2 * kHeldTiles, units + 1);
      for (int t = 0; t < 2 * kHeldTiles; ++t) std::fill_n((*held)[t] + tile_size(units), kTileRows, 1.F);
    }
  }
  for (ParticleTiles& one : pair_) {
    for (Floats* tile : {&one.z[0], &one.z[1], &one.slope[0], &one.slope[1], &one.centre_kernels, &one.linear,
                         &one.advantages})
      tile->resize(tile_size(network_.outputs + 1));
  }
  for (TileArray* held : {&inputs_, &input_squares_}) held->resize(kHeldTiles, network_.inputs + 1);
}

void TangentWorker::load_component(const Particles& particles, int component) {
  component_ = component;
  mean_ = of_component(particles.mean, network_, component);
  if (!draws_) return;
  const float* sd = of_component(particles.sd, network_, component);
  simd_.multiply_each(sd, sd, network_.weights, variances_.data());
}

void TangentWorker::multiply_shared() {
  const InputTile& inputs = tile_.inputs();
  float* const squares = input_squares_[held_inputs_];
  if (draws_) simd_.multiply_each(inputs.values(), inputs.values(), tile_size(inputs.lines() + 1), squares);
  const auto multiply_into = [&](int layer, const float* weights, const float* values, Floats& out) {
    Product product = layers_.shared_product(layer, weights, inputs, values);
    product.out = out.data();
    simd_.multiply(product);
  };
  for (int l = 0; l < layer_count_; ++l) {
    if (!has_shared_part(l)) continue;
    multiply_into(l, mean_, inputs.values(), tiles_[l].shared_centre);
    if (draws_) multiply_into(l, variances_.data(), squares, tiles_[l].shared_variance);
  }
}

double TangentWorker::linearize_mean_network() {
  const int depth = network_.depth;
  const auto centre_of = [&](int layer, Floats& out) {
    const int source = layers_[layer].source;
    return centre(layer, source >= 0 ? tiles_[source].at_mean.data() : nullptr, out.data());
  };
  for (int l = 0; l < depth; ++l) {
    LayerTiles& tiles = tiles_[l];
    simd_.linearize(network_.activation, centre_of(l, tiles.at_mean), layers_[l].units, tiles.at_mean.data(),
                    tiles.slope.data());
  }
  const float* mean = centre_of(depth, pair_[0].z[0]);
  const float* log_scale =
      has_known_noise() ? layers_.known_log_scale() : centre_of(depth + 1, pair_[0].z[1]);
  const double log_kernel = simd_.linearize_head(tile_.head(mean, log_scale), mean_kernels_.data(),
                                                 tiles_[depth].slope.data(), tiles_[depth + 1].slope.data());
  for (int l = depth - 1; l >= 0; --l) pull_back(l);
  return log_kernel;
}

void TangentWorker::pull_back(int layer) {
  float* const pulled = pulled_.data();
  for (int reader = layer + 1; reader < layer_count_ && layers_[reader].source == layer; ++reader) {
    const Wiring& wiring = layers_[reader];
    if (wiring.hidden == 0) continue;
    simd_.multiply({.weights = mean_ + wiring.offset,
                    .input = tiles_[reader].slope.data(),
                    .depth = wiring.units,
                    .units = wiring.hidden,
                    .start = reader > layer + 1 ? pulled : nullptr,
                    .out = pulled,
                    .transposed = true});
  }
  Floats& slope = tiles_[layer].slope;
  simd_.multiply_each(slope.data(), pulled, slope.size(), slope.data());
}

const float* TangentWorker::centre(int layer, const float* h, float* out) {
  const Wiring& wiring = layers_[layer];
  const float* shared = tiles_[layer].shared_centre.data();
  if (wiring.hidden == 0) return shared;
  simd_.multiply(layers_.hidden_product(layer, mean_, h, wiring.reads_inputs ? shared : nullptr, out));
  return out;
}

const float* TangentWorker::particle_centre(int layer, int member, float* out) {
  const int source = layers_[layer].source;
  return centre(layer, source >= 0 ? tiles_[source].units[held_ + member] : nullptr, out);
}

const float* TangentWorker::particle_variance(int layer, int member) {
  const Wiring& wiring = layers_[layer];
  LayerTiles& tiles = tiles_[layer];
  if (wiring.hidden == 0) return tiles.shared_variance.data();
  float* const out = tiles.inverse_spread[member].data();
  simd_.multiply(layers_.hidden_product(layer, variances_.data(),
                                        tiles_[wiring.source].squares[held_ + member],
                                        wiring.reads_inputs ? tiles.shared_variance.data() : nullptr, out));
  return out;
}

PairUnits TangentWorker::pair_units(int layer, const float* noise) {
  LayerTiles& tiles = tiles_[layer];
  PairUnits units{layers_[layer].units, noise + network_.units_before(layer)};
  const bool has_own_slopes = layer >= network_.depth && network_.depth > 0;
  for (int p = 0; p < 2; ++p) {
    units.slope[p] = (has_own_slopes ? pair_[p].slope[layer - network_.depth] : tiles.slope).data();
    units.inverse_spread[p] = tiles.inverse_spread[layers_[layer].hidden > 0 ? p : 0].data();
  }
  return units;
}

void TangentWorker::draw_hidden_layer(int layer, const float* noise) {
  LayerTiles& tiles = tiles_[layer];
  PairDraw draw{.layer = pair_units(layer, noise), .out = next_held(tiles.units)};
  for (int p = 0; p < 2; ++p) {
    draw.centre[p] = particle_centre(layer, p, draw.out[p]);
    draw.linear[p] = &pair_[p].linear[tile_size(network_.outputs)];
  }
  for (int p = 0; p < 2; ++p) draw.variance[p] = particle_variance(layer, p);
  pairs_.draw(draw);
  for (int p = 0; p < 2; ++p)
    pairs_.activate(network_.activation, layers_[layer].units, draw.out[p], tiles.squares[held_ + p]);
}

double TangentWorker::draw_head(const float* noise) {
  const int depth = network_.depth;
  Pair<const float*> centres[2] = {{}, {layers_.known_log_scale(), layers_.known_log_scale()}};
  for (int l = depth; l < layer_count_; ++l) {
    for (int p = 0; p < 2; ++p) centres[l - depth][p] = particle_centre(l, p, pair_[p].z[l - depth].data());
  }
  for (int p = 0; p < 2 && depth > 0; ++p) {
    ParticleTiles& one = pair_[p];
    simd_.linearize_head(tile_.head(centres[0][p], centres[1][p]), one.centre_kernels.data(),
                         one.slope[0].data(), one.slope[1].data());
  }
  for (int l = depth; l < layer_count_; ++l) {
    pairs_.draw({.layer = pair_units(l, noise),
                 .centre = centres[l - depth],
                 .variance = {particle_variance(l, 0), particle_variance(l, 1)},
                 .out = {pair_[0].z[l - depth].data(), pair_[1].z[l - depth].data()},
                 .linear = {pair_[0].linear.data(), pair_[1].linear.data()},
                 .linear_stride = tile_size(1)});
  }
  double log_kernel = 0;
  for (ParticleTiles& one : pair_) {
    Head head = tile_.head(one.z[0].data(), has_known_noise() ? layers_.known_log_scale() : one.z[1].data());
    head.scale_varies = !has_known_noise();  // each row draws its own scale, even from a constant
    log_kernel += simd_.log_kernels(head, one.advantages.data());
    pairs_.subtract_baselines({network_.outputs, mean_kernels_.data(),
                               (depth > 0 ? one.centre_kernels : mean_kernels_).data(), one.linear.data()},
                              one.advantages.data());
  }
  return log_kernel;
}

void TangentWorker::score_pair(const float* noise, bool is_first) {
  for (int l = 0; l < layer_count_; ++l) {
    LayerTiles& tiles = tiles_[l];
    const bool is_output = l >= network_.depth;
    const std::size_t line = is_output ? 0 : tile_size(network_.outputs);
    PairScores scores{.layer = pair_units(l, noise),
                      .advantage = {&pair_[0].advantages[line], &pair_[1].advantages[line]},
                      .advantage_stride = is_output ? tile_size(1) : 0,
                      .adds = !is_first};
    if (layers_[l].hidden > 0) {
      scores.by_mean = next_held(tiles.by_mean);
      scores.by_variance = next_held(tiles.by_variance);
    }
    if (has_shared_part(l)) {
      scores.by_mean_sum = tiles.by_mean_sum[held_inputs_];
      scores.by_variance_sum = tiles.by_variance_sum[held_inputs_];
    }
    pairs_.score(scores);
  }
}

void TangentWorker::add_held_pairs(const Chunk& chunk) {
  for (int l = 0; l < layer_count_ && held_ > 0; ++l) {
    const Wiring& wiring = layers_[l];
    if (wiring.hidden == 0) continue;
    const auto add_outer = [&](const TileArray& operands, const TileArray& scores, float* sums) {
      TileRun left = operands.run();
      if (wiring.reads_inputs) --left.lines;  // the biases come after the inputs, and are summed with those
      simd_.add_outer(left, scores.run(), held_, sums + wiring.offset);
    };
    add_outer(tiles_[wiring.source].units, tiles_[l].by_mean, chunk.by_mean);
    if (draws_) add_outer(tiles_[wiring.source].squares, tiles_[l].by_variance, chunk.by_log_sd);
  }
  held_ = 0;
}

void TangentWorker::add_held_inputs(const Chunk& chunk) {
  for (int l = 0; l < layer_count_ && held_inputs_ > 0; ++l) {
    if (!has_shared_part(l)) continue;
    const Wiring& wiring = layers_[l];
    const auto add_outer = [&](const TileArray& operands, const TileArray& scores, float* sums) {
      TileRun left = operands.run();
      if (!wiring.reads_inputs) left = {left.first + tile_size(network_.inputs), 1, left.stride};
      simd_.add_outer(left, scores.run(), held_inputs_, sums + wiring.shared_offset);
    };
    add_outer(inputs_, tiles_[l].by_mean_sum, chunk.by_mean);
    if (draws_) add_outer(input_squares_, tiles_[l].by_variance_sum, chunk.by_log_sd);
  }
  held_inputs_ = 0;
}

void TangentWorker::finish_tile(const Chunk& chunk) {
  const InputTile& inputs = tile_.inputs();
  if (!inputs.is_sparse()) {
    std::copy_n(inputs.values(), tile_size(network_.inputs + 1), inputs_[held_inputs_]);
    if (++held_inputs_ == kHeldTiles) add_held_inputs(chunk);
    return;
  }
  for (int l = 0; l < layer_count_; ++l) {
    if (!has_shared_part(l)) continue;
    layers_.add_shared_outer(l, inputs, inputs.values(), tiles_[l].by_mean_sum[held_inputs_], chunk.by_mean);
    if (!draws_) continue;
    layers_.add_shared_outer(l, inputs, input_squares_[held_inputs_], tiles_[l].by_variance_sum[held_inputs_],
                             chunk.by_log_sd);
  }
}

void TangentWorker::add_tile(const Particles& particles, const Chunk& chunk, int first_row) {
  multiply_shared();
  linearize_mean_network();
  for (int pair = 0; pair < particles.count / 2; ++pair) {
    // Successive tiles share most of their ξ, so that of a lone pair is drawn for several at once.
    if (particles.count > 2 || first_row >= noise_end_row_) {
      noise_row_ = first_row / 4 * 4;  // `normals` begins at a whole block of Philox
      noise_end_row_ = first_row + (particles.count > 2 ? 1 : kHeldTiles) * kTileRows;
      simd_.normals(particles.key, chunk.component, pair, noise_row_,
                    noise_end_row_ - noise_row_ + network_.units_before(layer_count_), noise_.data());
    }
    const float* noise = &noise_[first_row - noise_row_];
    for (ParticleTiles& one : pair_) std::ranges::fill(one.linear, 0.F);
    for (int l = 0; l < network_.depth; ++l) draw_hidden_layer(l, noise);
    *chunk.log_kernel += draw_head(noise);
    score_pair(noise, pair == 0);
    held_ += 2;
    if (held_ == 2 * kHeldTiles) add_held_pairs(chunk);
  }
  finish_tile(chunk);
}

void TangentWorker::add_mean_tile(const Chunk& chunk) {
  multiply_shared();
  *chunk.log_kernel += linearize_mean_network();
  for (int l = 0; l < layer_count_; ++l) {
    LayerTiles& tiles = tiles_[l];
    if (l < network_.depth) std::ranges::copy(tiles.at_mean, tiles.units[held_]);
    if (layers_[l].hidden > 0) std::ranges::copy(tiles.slope, tiles.by_mean[held_]);
    if (has_shared_part(l)) std::ranges::copy(tiles.slope, tiles.by_mean_sum[held_inputs_]);
  }
  if (++held_ == 2 * kHeldTiles) add_held_pairs(chunk);
  finish_tile(chunk);
}

void TangentWorker::add(const Particles& particles, const Batch& batch, const Chunk& chunk) {
  if (chunk.component != component_) load_component(particles, chunk.component);
  noise_end_row_ = 0;
  for (std::size_t tile = chunk.begin; tile < chunk.end; ++tile) {
    tile_.gather(context_, batch, chunk.component, tile);
    if (draws_) {
      add_tile(particles, chunk, batch.first + static_cast<int>(tile) * kTileRows);
    } else {
      add_mean_tile(chunk);
    }
  }
  add_held_pairs(chunk);
  add_held_inputs(chunk);
  if (draws_) simd_.multiply_each(chunk.by_log_sd, variances_.data(), network_.weights, chunk.by_log_sd);
}

void Tangent::estimate(Particles particles, const Batch& batch, const Gradient& gradient) {
  assert(particles.paired && particles.count % 2 == 0);
  if (particles.negligible) particles.count = 1;
  // Forwards and backwards at the mean; and for each particle h·μ, s² and two outer products.
  const double cost = (particles.negligible ? 3 : 2 + 4 * particles.count) * context_.cost(kTileRows);
  // A chunk fills the outer products, unless half of that is already worth a thread of its own.
  constexpr double kAmpleCost = 1e7;
  std::size_t tiles_a_chunk = TangentWorker::kHeldTiles;
  while (tiles_a_chunk > (particles.count <= 2 ? 2 : 1) && cost * tiles_a_chunk / 2 > kAmpleCost)
    tiles_a_chunk /= 2;
  const std::size_t tiles = tile_count(batch.size);
  sums_.estimate(particles, batch, tiles, divide_up(tiles, tiles_a_chunk), cost, gradient);
}

}  // namespace credence::detail::cpu
