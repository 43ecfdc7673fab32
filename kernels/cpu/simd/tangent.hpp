#pragma once

#include <array>
#include <string_view>

#include "kernels/cpu/simd/simd.hpp"

// The inner loops of the `tangent` estimator, which takes the two particles of a pair through each layer
// together.
namespace credence::detail::cpu {

/// For the particle with +ξ, and for the one with −ξ.
template <typename T>
using Pair = std::array<T, 2>;

/// One layer's units in a pair of particles: unit j on row b has u = ±s · noise[j + b].
struct PairUnits {
  int units = 0;
  const float* noise = nullptr;   ///< ξ, with any alignment
  Pair<const float*> slope{};     ///< δ
  Pair<float*> inverse_spread{};  ///< 1 / s, which drawing writes and scoring reads
};

/// Draws z = centre + u.
struct PairDraw {
  PairUnits layer;
  Pair<const float*> centre{};
  Pair<const float*> variance{};  ///< s²; may be `layer.inverse_spread`
  Pair<float*> out{};             ///< receives z; may be `centre`
  Pair<float*> linear{};          ///< δ u is added
  std::size_t linear_stride = 0;  ///< from one unit's line of `linear` to the next: 0 where all share one
};

/// One particle's log kernels ℓ become A: a line for each output, and then one for the hidden units.
struct Baselines {
  int outputs = 0;
  const float* at_mean = nullptr;    ///< ℓ₀ of each output
  const float* at_centre = nullptr;  ///< ℓ̄ of each output
  const float* linear = nullptr;     ///< Σ δ u, in the lines of A
};

/// The scores of a pair: δ + A u / s² by the mean, and A (u²/s² − 1) / s² by the variance.
struct PairScores {
  PairUnits layer;
  Pair<const float*> advantage{};
  std::size_t advantage_stride = 0;  ///< from one unit's A to the next: 0 where all have the same
  Pair<float*> by_mean{};            ///< null if they are not wanted
  Pair<float*> by_variance{};
  float* by_mean_sum = nullptr;  ///< receives the sum of the pair's, unless null
  float* by_variance_sum = nullptr;
  bool adds = false;  ///< to what those two hold
};

struct TangentSimd {
  const char* name;

  void (*draw)(const PairDraw& draw);
  /// Replaces a tile of z by h, and writes h².
  void (*activate)(Activation activation, int units, float* z, float* squares);
  void (*subtract_baselines)(const Baselines& baselines, float* kernels);
  void (*score)(const PairScores& scores);
};

/// `instruction_set` is the name of one of available_simd().
const TangentSimd& tangent_simd(std::string_view instruction_set);

}  // namespace credence::detail::cpu
