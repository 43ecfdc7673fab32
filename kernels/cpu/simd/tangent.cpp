#include "kernels/cpu/simd/tangent.hpp"

#include <algorithm>
#include <numbers>
#include <string_view>

#include "kernels/common/density.hpp"
#include "kernels/cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/tangent.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/pointwise-inl.hpp"

// Each function works on a copy of its arguments, which cannot alias its output.
HWY_BEFORE_NAMESPACE();
namespace credence::detail::cpu::HWY_NAMESPACE {

/// kAlike: both particles have one s² and one tile for 1 / s, as in a layer that reads the inputs alone.
template <bool kAlike, bool kOneLine>
HWY_INLINE void draw_pair_as(const PairDraw draw) {
  const PairUnits& layer = draw.layer;
  for (int row = 0; row < kTileRows; row += kLanes) {
    Vector linear[2] = {load(draw.linear[0] + row), load(draw.linear[1] + row)};
    for (int unit = 0; unit < layer.units; ++unit) {
      const int i = unit * kTileRows + row;
      const Vector normal = load_unaligned(layer.noise + unit + row);
      Vector inverse = splat(0), shift = splat(0);
      CREDENCE_UNROLL for (int p = 0; p < 2; ++p) {
        if (p == 0 || !kAlike) {
          const Vector variance = load(draw.variance[p] + i);
          inverse = inverse_root(variance);
          shift = variance * normal * inverse;
          store(inverse, layer.inverse_spread[p] + i);
        }
        const Vector centre = load(draw.centre[p] + i), slope = load(layer.slope[p] + i);
        store(p == 0 ? centre + shift : centre - shift, draw.out[p] + i);
        if constexpr (!kOneLine) linear[p] = load(draw.linear[p] + i);
        linear[p] = p == 0 ? hn::MulAdd(slope, shift, linear[p]) : hn::NegMulAdd(slope, shift, linear[p]);
        if constexpr (!kOneLine) store(linear[p], draw.linear[p] + i);
      }
    }
    for (int p = 0; p < 2 && kOneLine; ++p) store(linear[p], draw.linear[p] + row);
  }
}

inline void draw_pair(const PairDraw& draw) {
  if (draw.linear_stride > 0) return draw_pair_as<false, false>(draw);
  if (draw.layer.inverse_spread[0] == draw.layer.inverse_spread[1]) return draw_pair_as<true, true>(draw);
  draw_pair_as<false, true>(draw);
}

template <Activation kActivation>
HWY_INLINE void activate_and_square_as(int units, float* z, float* squares) {
  for (int i = 0; i < units * kTileRows; i += kLanes) {
    const Vector h = activated<kActivation>(load(z + i));
    store(h, z + i);
    store(h * h, squares + i);
  }
}

inline void activate_and_square(Activation activation, int units, float* z, float* squares) {
  if (activation == Activation::relu) activate_and_square_as<Activation::relu>(units, z, squares);
  if (activation == Activation::silu) activate_and_square_as<Activation::silu>(units, z, squares);
  if (activation == Activation::tanh) activate_and_square_as<Activation::tanh>(units, z, squares);
}

inline void subtract_baselines(const Baselines& shared, float* kernels) {
  const Baselines baselines = shared;
  const int end = baselines.outputs * kTileRows;
  for (int row = 0; row < kTileRows; row += kLanes) {
    Vector of_row = hn::Neg(load(baselines.linear + end + row));
    for (int i = row; i < end; i += kTileRows) {
      const Vector own = load(kernels + i), linear = load(baselines.linear + i);
      of_row += own - load(baselines.at_mean + i) - linear;
      store(own - load(baselines.at_centre + i) - linear, kernels + i);
    }
    store(of_row, kernels + end + row);
  }
}

template <bool kHolds, bool kSums>
HWY_INLINE void score_pair_as(const PairScores scores) {
  const PairUnits& layer = scores.layer;
  for (int unit = 0; unit < layer.units; ++unit) {
    CREDENCE_UNROLL for (int row = 0; row < kTileRows; row += kLanes) {
      const int i = unit * kTileRows + row;
      const Vector normal = load_unaligned(layer.noise + unit + row);
      const Vector excess = hn::MulSub(normal, normal, splat(1));
      Vector by_mean[2], by_variance[2];
      CREDENCE_UNROLL for (int p = 0; p < 2; ++p) {
        const Vector inverse = load(layer.inverse_spread[p] + i), slope = load(layer.slope[p] + i);
        const Vector scaled = load(scores.advantage[p] + unit * scores.advantage_stride + row) * inverse;
        by_mean[p] = p == 0 ? hn::MulAdd(scaled, normal, slope) : hn::NegMulAdd(scaled, normal, slope);
        by_variance[p] = scaled * inverse * excess;
      }
      CREDENCE_UNROLL for (int p = 0; p < (kHolds ? 2 : 0); ++p) {
        store(by_mean[p], scores.by_mean[p] + i);
        store(by_variance[p], scores.by_variance[p] + i);
      }
      if constexpr (kSums) {
        Vector mean_sum = by_mean[0] + by_mean[1], variance_sum = by_variance[0] + by_variance[1];
        if (scores.adds) {
          mean_sum += load(scores.by_mean_sum + i);
          variance_sum += load(scores.by_variance_sum + i);
        }
        store(mean_sum, scores.by_mean_sum + i);
        store(variance_sum, scores.by_variance_sum + i);
      }
    }
  }
}

inline void score_pair(const PairScores& scores) {
  if (scores.by_mean[0] == nullptr) return score_pair_as<false, true>(scores);
  if (scores.by_mean_sum == nullptr) return score_pair_as<true, false>(scores);
  score_pair_as<true, true>(scores);
}

}  // namespace credence::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace credence::detail::cpu::HWY_NAMESPACE {

const TangentSimd& tangent_table() {
  static const TangentSimd simd{.name = hwy::TargetName(HWY_TARGET),
                                .draw = draw_pair,
                                .activate = activate_and_square,
                                .subtract_baselines = subtract_baselines,
                                .score = score_pair};
  return simd;
}

}  // namespace credence::detail::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace credence::detail::cpu {

const TangentSimd& tangent_simd(std::string_view instruction_set) {
  return CREDENCE_TABLE_NAMED(instruction_set, tangent_table);
}

}  // namespace credence::detail::cpu
#endif
