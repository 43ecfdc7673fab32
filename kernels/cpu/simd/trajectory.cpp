#include "kernels/cpu/simd/trajectory.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string_view>

#include "kernels/cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/trajectory.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/unit-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace credence::detail::cpu::HWY_NAMESPACE {

/// Adds `count` terms of each segment, times their weights in kUnits rows that begin `row` floats apart.
template <int kUnits, int kSegments>
HWY_INLINE void add_terms(const float* weights, std::ptrdiff_t row, const float* terms, int count,
                          Vector (&sums)[kUnits][kSegments]) {
#pragma GCC unroll 2
  for (; count > 0; --count, weights += kLanes, terms += kSegments * kLanes) {
    Vector w[kUnits];
    CREDENCE_UNROLL for (int j = 0; j < kUnits; ++j) w[j] = load(weights + j * row);
    CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) {
      const Vector term = load(terms + s * kLanes);
      CREDENCE_UNROLL for (int j = 0; j < kUnits; ++j) sums[j][s] = hn::MulAdd(w[j], term, sums[j][s]);
    }
  }
}

/// kUnits rows of M, from `first` on, times the terms of each segment. The first term is 1, and is not read.
template <int kUnits, int kSegments>
HWY_INLINE void readout_block(const Advance& a, int first, float* changes, float* outputs) {
  constexpr int kLine = kSegments * kLanes;
  const int size = a.shape.terms(), rest = 1 + a.shape.states;
  const std::ptrdiff_t row = size * kLanes;
  const float* const weights = a.weights + a.shape.readout() * kLanes + first * row;
  Vector sums[kUnits][kSegments];
  int begin = rest, end = 0;
  CREDENCE_UNROLL for (int j = 0; j < kUnits; ++j) {
    CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) sums[j][s] = load(weights + j * row);
    begin = std::min(begin, a.ranges[first + j].begin), end = std::max(end, a.ranges[first + j].end);
  }
  if (end < rest) {
    add_terms(weights + begin * kLanes, row, a.scratch + begin * kLine, end - begin, sums);
    begin = rest;
  }
  add_terms(weights + begin * kLanes, row, a.scratch + begin * kLine, size - begin, sums);
  CREDENCE_UNROLL for (int j = 0; j < kUnits; ++j) {
    const int output = first + j - a.shape.states;
    float* const out = output < 0 ? changes + (first + j) * kLine : outputs + output * kLine;
    CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) store(sums[j][s], out + s * kLanes);
  }
}

/// Two blocks of 2 keep more sums in flight than a 3 and a 1.
template <int kSegments>
HWY_INLINE void readout(const Advance& a, float* changes, float* outputs) {
  const int units = a.shape.results();
  int unit = 0;
  for (; units - unit == 3 || units - unit > 4; unit += 3)
    readout_block<3, kSegments>(a, unit, changes, outputs);
  for (; units - unit >= 2; unit += 2) readout_block<2, kSegments>(a, unit, changes, outputs);
  if (unit < units) readout_block<1, kSegments>(a, unit, changes, outputs);
}

/// One unit's sums, on each segment.
template <int kSegments>
HWY_INLINE void sum_unit(const float* weights, int size, const float* terms, Vector* sums) {
  CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) sums[s] = load(weights);
#pragma GCC unroll 1
  for (int k = size - 1; k > 0; --k) {
    weights += kLanes;
    terms += kSegments * kLanes;
    const Vector w = load(weights);
    CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) sums[s] =
        hn::MulAdd(w, load(terms + s * kLanes), sums[s]);
  }
}

/// A unit's divisions are begun beside the next unit's sums, so the divider and the multipliers work at once.
template <int kSegments, bool kIsSafe>
HWY_INLINE void hidden_layer(const float* weights, int units, int size, const float* terms, float* out) {
  Vector sums[kSegments];
  TanhExponent exponents[kSegments];
  const auto split_sums = [&]() HWY_ATTR {
    CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) exponents[s] =
        tanh_exponent(kIsSafe ? sums[s] : within(sums[s], kLargestUnitSum));
  };
  sum_unit<kSegments>(weights, size, terms, sums);
  split_sums();
  for (; units > 1; --units, out += kSegments * kLanes) {
    weights += size * kLanes;
    sum_unit<kSegments>(weights, size, terms, sums);
    CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) store(tanh_of(exponents[s]), out + s * kLanes);
    split_sums();
  }
  CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) store(tanh_of(exponents[s]), out + s * kLanes);
}

/// Bounding each unit's sum is a sixth of tanh's work, and changes nothing while the features are small.
template <int kSegments>
HWY_INLINE void write_hidden_units(const Advance& a) {
  constexpr int kLine = kSegments * kLanes;
  const int size = a.shape.features();
  Vector largest = splat(0);
  for (int k = 1; k < size; ++k) {
    Vector of_feature = hn::Abs(load(a.scratch + k * kLine));
    CREDENCE_UNROLL for (int s = kLanes; s < kLine; s += kLanes) of_feature =
        hn::Max(of_feature, hn::Abs(load(a.scratch + k * kLine + s)));
    largest = hn::Max(largest, of_feature);
  }
  if (hn::AllTrue(FloatTag(), largest < splat(a.safe_feature))) {
    hidden_layer<kSegments, true>(a.weights, a.shape.hidden, size, a.scratch, a.scratch + size * kLine);
  } else {
    hidden_layer<kSegments, false>(a.weights, a.shape.hidden, size, a.scratch, a.scratch + size * kLine);
  }
}

/// Those that are not states themselves.
template <int kSegments>
HWY_INLINE void write_features(const StateSpace& shape, const float* states, const float* const* rows,
                               float* terms) {
  constexpr int kLine = kSegments * kLanes;
  for (int i = 0; i < shape.angles * kLine; i += kLanes) {
    const SineCosine turn = sine_cosine_of_quarters(load(states + i) * splat(2 / std::numbers::pi_v<float>));
    store(turn.sine, terms + kLine + i);
    store(turn.cosine - splat(1), terms + shape.first_cosine() * kLine + i);
  }
  for (int i = 0; i < shape.inputs; ++i) {
    CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) {
      store(splat(rows[s][i]), terms + (shape.first_input() + i) * kLine + s * kLanes);
    }
  }
}

/// y − ŷ, or 0 where y was not logged. They may replace the outputs.
template <int kSegments>
HWY_INLINE void write_innovations(const StateSpace& shape, const float* const* rows, const float* outputs,
                                  float* out) {
  for (int j = 0; j < shape.outputs; ++j) {
    CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s, outputs += kLanes, out += kLanes) {
      const float logged = rows[s][shape.inputs + j];
      store(std::isnan(logged) ? splat(0) : splat(logged) - load(outputs), out);
    }
  }
}

/// Meanwhile the states that are not angles are kept among the terms.
template <int kSegments>
HWY_NOINLINE void advance_group(const Advance& shared) {
  constexpr int kLine = kSegments * kLanes;
  const Advance a = shared;  // a copy cannot alias what is stored
  const StateSpace& shape = a.shape;
  float* const changes = a.scratch + shape.terms() * kLine;
  float* const innovations = changes + shape.states * kLine;
  const int corrections = a.observe ? shape.outputs : 0, angles = shape.angles * kLine;
  std::copy(a.states + angles, a.states + shape.states * kLine, a.scratch + kLine + angles);
  for (int step = 0; step < a.steps; ++step) {
    const float* const* rows = a.rows + step * kSegments;
    float* const outputs = a.outputs != nullptr ? a.outputs + step * shape.outputs * kLine : innovations;
    write_features<kSegments>(shape, a.states, rows, a.scratch);
    if (shape.hidden > 0) write_hidden_units<kSegments>(a);
    readout<kSegments>(a, changes, outputs);
    for (int i = 0; i < angles; i += kLanes) store(load(outputs + i) + load(a.states + i), outputs + i);
    if (a.observe) write_innovations<kSegments>(shape, rows, outputs, innovations);
    Vector pace[kSegments];
    CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) pace[s] = splat(rows[s][shape.row_size() - 1]);
    for (int i = 0; i < shape.states; ++i) {
      float* const state = (i < shape.angles ? a.states : a.scratch + kLine) + i * kLine;
      Vector x[kSegments];
      CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) {
        x[s] = hn::MulAdd(pace[s], load(changes + i * kLine + s * kLanes), load(state + s * kLanes));
      }
      for (int j = 0; j < corrections; ++j) {
        const Vector gain = load(a.weights + (shape.observer() + i * shape.outputs + j) * kLanes);
        CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s) {
          x[s] = hn::MulAdd(gain, load(innovations + j * kLine + s * kLanes), x[s]);
        }
      }
      CREDENCE_UNROLL for (int s = 0; s < kSegments; ++s)
          store(within(x[s], kStateBound), state + s * kLanes);
    }
  }
  std::copy(a.scratch + kLine + angles, a.scratch + (1 + shape.states) * kLine, a.states + angles);
}

inline void advance(const Advance& advance) {
  advance.segments == 1 ? advance_group<1>(advance) : advance_group<kGroupSegments>(advance);
}

inline void deviations(const float* outputs, std::span<const Cell> cells, float* panel) {
  for (const Cell& cell : cells) {
    store((load(outputs + cell.place * kLanes) - splat(cell.origin)) * splat(cell.weight), panel);
    panel += kLanes;
  }
}

/// kColumns of D, from `left` on, against kPanels panels of it.
template <int kColumns, int kPanels>
HWY_NOINLINE void add_gram_block(const float* left, const float* right, std::size_t stride, int cells,
                                 double* gram, int columns) {
  constexpr int kWidth = kPanels * kLanes, kDoublesInALine = 8;
  Vector sums[kColumns][kPanels];
  CREDENCE_UNROLL for (int c = 0; c < kColumns; ++c) {
    CREDENCE_UNROLL for (Vector& sum : sums[c]) sum = splat(0);
    CREDENCE_UNROLL for (int i = 0; i <= kWidth; i += kDoublesInALine)
        __builtin_prefetch(gram + c * columns + std::min(i, kWidth - 1));
  }
#pragma GCC unroll 2
  for (int cell = cells; cell > 0; --cell, left += kLanes, right += kLanes) {
    Vector d[kPanels];
    CREDENCE_UNROLL for (int p = 0; p < kPanels; ++p) d[p] = load(right + p * stride);
    CREDENCE_UNROLL for (int c = 0; c < kColumns; ++c) {
      const Vector factor = splat(left[c / kLanes * stride + c % kLanes]);
      CREDENCE_UNROLL for (int p = 0; p < kPanels; ++p) sums[c][p] = hn::MulAdd(factor, d[p], sums[c][p]);
    }
  }
  HWY_ALIGN float block[kColumns][kWidth];
  CREDENCE_UNROLL for (int c = 0; c < kColumns; ++c) {
    CREDENCE_UNROLL for (int p = 0; p < kPanels; ++p) store(sums[c][p], block[c] + p * kLanes);
  }
  for (int c = 0; c < kColumns; ++c) {
    for (int i = 0; i < kWidth; ++i) gram[c * columns + i] += block[c][i];
  }
}

/// The kPanels panels before `end`, which stay in the first cache while the columns from `column` on pass. A
/// panel is left out once the columns have passed it.
template <int kPanels>
HWY_INLINE void add_gram_panels(const float* panels, std::size_t stride, int cells, int columns, int column,
                                int end, double* gram) {
  constexpr int kColumns = kPanels == 1 && kLanes >= 8 ? 8 : 4;
  const int first = end - kPanels;
  for (; column < (first + 1) * kLanes; column += kColumns) {
    add_gram_block<kColumns, kPanels>(panels + column / kLanes * stride + column % kLanes,
                                      panels + first * stride, stride, cells,
                                      gram + std::size_t{1} * column * columns + first * kLanes, columns);
  }
  if constexpr (kPanels > 1) add_gram_panels<kPanels - 1>(panels, stride, cells, columns, column, end, gram);
}

inline void add_gram(const float* panels, std::size_t stride, int cells, int columns, double* gram) {
  int end = columns / kLanes;
  for (; end >= 3; end -= 3) add_gram_panels<3>(panels, stride, cells, columns, 0, end, gram);
  if (end == 2) add_gram_panels<2>(panels, stride, cells, columns, 0, end, gram);
  if (end == 1) add_gram_panels<1>(panels, stride, cells, columns, 0, end, gram);
}

}  // namespace credence::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace credence::detail::cpu::HWY_NAMESPACE {

const TrajectorySimd& trajectory_table() {
  static const TrajectorySimd simd{hwy::TargetName(HWY_TARGET), kLanes, advance, deviations, add_gram};
  return simd;
}

}  // namespace credence::detail::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace credence::detail::cpu {

const TrajectorySimd& trajectory_simd(std::string_view instruction_set) {
  return CREDENCE_TABLE_NAMED(instruction_set, trajectory_table);
}

}  // namespace credence::detail::cpu
#endif
