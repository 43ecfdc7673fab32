#pragma once

#include "kernels/cpu/chunked_gradient.hpp"
#include "kernels/cpu/layers.hpp"
#include "kernels/cpu/simd/tangent.hpp"

namespace credence::detail::cpu {

/// One thread's part of the `tangent` estimator. A tile goes forwards and backwards through the mean network
/// once, and then forwards through each pair of particles. Whatever reads only the network's inputs (their
/// part of h·μ and of s², and their outer products) is computed once for all of these.
class TangentWorker {
 public:
  /// Tiles that share one outer product, whose sum across lanes is then cheap beside it.
  static constexpr int kHeldTiles = 4;

  explicit TangentWorker(const Context& context);

  void start(const Particles& particles) {
    component_ = -1;
    draws_ = !particles.negligible;
  }
  void add(const Particles& particles, const Batch& batch, const Chunk& chunk);

 private:
  /// A tile of each of a layer's values.
  struct LayerTiles {
    Floats at_mean;          ///< the mean network's h
    Floats slope;            ///< its δ
    Floats shared_centre;    ///< the shared part of h·μ
    Floats shared_variance;  ///< and of s²
    Pair<Floats> inverse_spread;
    // For each particle of the pairs that are held. After a hidden layer's lines comes one of 1s.
    TileArray units, squares, by_mean, by_variance;
    // The scores summed over the particles, for the tiles whose inputs are held.
    TileArray by_mean_sum, by_variance_sum;
  };

  /// What one particle needs of the head.
  struct ParticleTiles {
    Floats z[2];            ///< h·μ and then z, of the mean units and of the scale units
    Floats slope[2];        ///< δ of those two
    Floats centre_kernels;  ///< ℓ̄ of each output
    Floats linear;          ///< Σ δ u of each output, and then of the hidden units
    Floats advantages;      ///< A, likewise
  };

  /// Whether a layer has products that all particles share, beyond adding its biases.
  [[nodiscard]] bool has_shared_part(int layer) const {
    return layers_[layer].reads_inputs || layers_[layer].hidden == 0;
  }
  [[nodiscard]] bool has_known_noise() const { return network_.noise == Noise::known; }

  void load_component(const Particles& particles, int component);
  void add_tile(const Particles& particles, const Chunk& chunk, int first_row);
  void add_mean_tile(const Chunk& chunk);
  void multiply_shared();
  /// Returns the sum of its log kernels.
  double linearize_mean_network();
  void pull_back(int layer);

  /// Gives h·μ, in `out`, or as the shared part where the layer reads no hidden one.
  const float* centre(int layer, const float* h, float* out);
  const float* particle_centre(int layer, int member, float* out);
  /// The s² of a member of the pair: the shared one, or its own in the place of its 1 / s.
  const float* particle_variance(int layer, int member);
  PairUnits pair_units(int layer, const float* noise);
  Pair<float*> next_held(TileArray& array) const { return {array[held_], array[held_ + 1]}; }
  void draw_hidden_layer(int layer, const float* noise);
  /// Fills the pair's advantages, and returns the sum of its log kernels.
  double draw_head(const float* noise);
  void score_pair(const float* noise, bool is_first);

  /// Each adds the outer products of what is held, and lets it go.
  void add_held_pairs(const Chunk& chunk);
  void add_held_inputs(const Chunk& chunk);
  /// Holds the tile's inputs, whose scores are summed, or if it is sparse adds its products at once.
  void finish_tile(const Chunk& chunk);

  const Context& context_;
  const Network& network_;
  const Simd& simd_;
  const TangentSimd& pairs_;
  Layers layers_;
  BatchTile tile_;
  int layer_count_;  ///< those that have units

  int component_ = -1;
  bool draws_ = true;  ///< false: the mean network stands for every particle, and nothing is summed by σ
  const float* mean_ = nullptr;
  Floats variances_;  ///< σ²
  Floats noise_;      ///< the ξ of one pair, from `noise_row_` on
  int noise_row_ = 0, noise_end_row_ = 0;

  PerLayer<LayerTiles> tiles_;
  Pair<ParticleTiles> pair_;
  Floats pulled_;        ///< the slope by a hidden layer's h
  Floats mean_kernels_;  ///< ℓ₀ of each output
  TileArray inputs_, input_squares_;
  int held_ = 0;         ///< particles
  int held_inputs_ = 0;  ///< which is also the current tile's place among them
};

class Tangent {
 public:
  explicit Tangent(const Context& context) : context_(context), sums_(context) {}

  void estimate(Particles particles, const Batch& batch, const Gradient& gradient);

 private:
  const Context& context_;
  ChunkedGradient<TangentWorker> sums_;
};

}  // namespace credence::detail::cpu
