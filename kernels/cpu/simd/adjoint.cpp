#include "kernels/cpu/simd/adjoint.hpp"

#include <algorithm>
#include <numbers>

#include "kernels/cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/adjoint.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/unit-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace credence::detail::cpu::HWY_NAMESPACE {

HWY_INLINE Vector vector_at(const float* values, int index) { return load(values + index * kLanes); }
HWY_INLINE void set_vector(float* values, int index, Vector value) { store(value, values + index * kLanes); }

template <int kRows>
HWY_INLINE void multiply_block(const float* matrix, int pitch, int columns, const float* in, float* out) {
  Vector sums[kRows];
  CREDENCE_UNROLL for (Vector& sum : sums) sum = splat(0);
#pragma GCC unroll 1
  for (; columns > 0; --columns, matrix += pitch, in += kLanes) {
    const Vector value = load(in);
    CREDENCE_UNROLL for (int r = 0; r < kRows; ++r) sums[r] = hn::MulAdd(splat(matrix[r]), value, sums[r]);
  }
  CREDENCE_UNROLL for (int r = 0; r < kRows; ++r) set_vector(out, r, sums[r]);
}

template <int kMostRows>
HWY_INLINE void multiply_rows(int rows, const float* matrix, int pitch, int columns, const float* in,
                              float* out) {
  if (rows == kMostRows) return multiply_block<kMostRows>(matrix, pitch, columns, in, out);
  if constexpr (kMostRows > 1) multiply_rows<kMostRows - 1>(rows, matrix, pitch, columns, in, out);
}

/// out = matrix · in, for a column-major matrix. Equal blocks keep the most sums in flight.
HWY_NOINLINE void multiply_vectors(const float* matrix, int rows, int columns, const float* in, float* out) {
  constexpr int kMostRows = 12;
  for (int first = 0, blocks = (rows + kMostRows - 1) / kMostRows; blocks > 0; --blocks) {
    const int size = blocks == 1 ? rows - first : (rows - first + blocks - 1) / blocks;
    multiply_rows<kMostRows>(size, matrix + first, rows, columns, in, out + first * kLanes);
    first += size;
  }
}

inline void forward_sweep(const Sweep& shared, float* states) {
  const Sweep a = shared;  // a copy cannot alias what is stored
  const TapeShape& shape = a.shape;
  float* const results = a.scratch;
  float* const corrections = results + shape.results() * kLanes;
  for (int step = 0; step < a.steps; ++step) {
    float* const tape = a.tape + step * shape.step_size() * kLanes;
    set_vector(tape, 0, splat(1));
    for (int i = 0; i < shape.angles; ++i) {
      const SineCosine turn =
          sine_cosine_of_quarters(vector_at(states, i) * splat(2 / std::numbers::pi_v<float>));
      set_vector(tape, 1 + i, turn.sine);
      set_vector(tape, shape.first_cosine() + i, turn.cosine - splat(1));
    }
    for (int i = shape.angles; i < shape.states; ++i) set_vector(tape, 1 + i, vector_at(states, i));
    multiply_vectors(a.transposed, shape.hidden, shape.features(), tape, tape + shape.features() * kLanes);
    for (int k = shape.features(); k < shape.terms(); ++k) {
      const Vector scaled =
          within(vector_at(tape, k) * splat(static_cast<float>(kUnitScale)), kLargestUnitSum);
      set_vector(tape, k, tanh_of(tanh_exponent(scaled)));
    }
    multiply_vectors(a.transposed + shape.readout(), shape.results(), shape.terms(), tape, results);
    for (int j = 0; j < shape.outputs; ++j) {
      const Vector logged = vector_at(tape, shape.logged() + j);
      Vector output = vector_at(results, shape.states + j);
      if (j < shape.angles) output = output + vector_at(states, j);
      set_vector(tape, shape.innovations() + j, hn::IfThenElseZero(logged == logged, logged - output));
    }
    if (a.observe) {
      multiply_vectors(a.transposed + shape.observer(), shape.states, shape.outputs,
                       tape + shape.innovations() * kLanes, corrections);
    }
    const Vector pace = vector_at(tape, shape.pace());
    for (int i = 0; i < shape.states; ++i) {
      Vector next = hn::MulAdd(pace, vector_at(results, i), vector_at(states, i));
      if (a.observe) next = next + vector_at(corrections, i);
      set_vector(states, i, within(next, kStateBound));
    }
  }
}

/// Writes one step's slopes, takes the adjoints back over it, and returns its squared residuals.
HWY_INLINE Vector step_back(const Sweep& a, const float* tape, float* slopes, float* adjoints) {
  const TapeShape& shape = a.shape;
  float* const by_result = slopes + shape.hidden * kLanes;
  float* const by_output = by_result + shape.states * kLanes;
  float* const by_term = a.scratch + kSlopeSteps * shape.slope_size() * kLanes;
  float* const through_units = by_term + shape.terms() * kLanes;
  const Vector pace = vector_at(tape, shape.pace());
  for (int i = 0; i < shape.states; ++i) {
    set_vector(by_result, i, pace * vector_at(adjoints, i));
    if (a.observe) set_vector(by_result, shape.results() + i, vector_at(adjoints, i));
  }
  if (a.observe)
    multiply_vectors(a.theta + shape.observer(), shape.outputs, shape.states, adjoints, by_output);
  Vector squares = splat(0);
  for (int j = 0; j < shape.outputs; ++j) {
    const Vector logged = vector_at(tape, shape.logged() + j);
    const Vector weight = splat(a.output_weights != nullptr ? a.output_weights[j] : 0);
    const Vector residual = weight * vector_at(tape, shape.innovations() + j);
    squares = hn::MulAdd(residual, residual, squares);
    const Vector observed =
        a.observe ? hn::IfThenElseZero(logged == logged, vector_at(by_output, j)) : splat(0);
    set_vector(by_output, j, hn::Neg(hn::MulAdd(weight, residual, observed)));
  }
  multiply_vectors(a.theta + shape.readout(), shape.terms(), shape.results(), by_result, by_term);
  for (int h = 0; h < shape.hidden; ++h) {
    const Vector unit = vector_at(tape, shape.features() + h);
    set_vector(slopes, h, vector_at(by_term, shape.features() + h) * hn::NegMulAdd(unit, unit, splat(1)));
  }
  multiply_vectors(a.theta, shape.features(), shape.hidden, slopes, through_units);
  const auto by_feature = [&](int k) HWY_ATTR { return vector_at(by_term, k) + vector_at(through_units, k); };
  for (int i = 0; i < shape.angles; ++i) {
    const Vector sine = vector_at(tape, 1 + i), cosine = vector_at(tape, shape.first_cosine() + i) + splat(1);
    set_vector(adjoints, i,
               vector_at(adjoints, i) + vector_at(by_output, i) + by_feature(1 + i) * cosine -
                   by_feature(shape.first_cosine() + i) * sine);
  }
  for (int i = shape.angles; i < shape.states; ++i)
    set_vector(adjoints, i, vector_at(adjoints, i) + by_feature(1 + i));
  return squares;
}

/// sums[r][k] += Σ slopes[step][r] · tape[step][k], lane by lane.
HWY_NOINLINE void add_outer_products(const TapeShape& shape, int steps, const float* slopes, int rows,
                                     const float* tape, int columns, float* sums) {
  constexpr int kSide = HWY_TARGET == HWY_AVX2 ? 3 : kTapeSlack;  // as the registers allow
  const int slope_gap = shape.slope_size() * kLanes, tape_gap = shape.step_size() * kLanes;
  for (int column = 0; column < columns; column += kSide) {
    for (int row = 0; row < rows; row += kSide) {
      Vector block[kSide][kSide];
      CREDENCE_UNROLL for (auto& line : block) { CREDENCE_UNROLL for (Vector& sum : line) sum = splat(0); }
      const float *left = slopes + row * kLanes, *right = tape + column * kLanes;
#pragma GCC unroll 1
      for (int step = steps; step > 0; --step, left += slope_gap, right += tape_gap) {
        Vector terms[kSide];
        CREDENCE_UNROLL for (int k = 0; k < kSide; ++k) terms[k] = vector_at(right, k);
        CREDENCE_UNROLL for (int r = 0; r < kSide; ++r) {
          const Vector slope = vector_at(left, r);
          CREDENCE_UNROLL for (int k = 0; k < kSide; ++k) block[r][k] =
              hn::MulAdd(slope, terms[k], block[r][k]);
        }
      }
      CREDENCE_UNROLL for (int r = 0; r < kSide; ++r) {
        CREDENCE_UNROLL for (int k = 0; k < kSide; ++k) {
          const int at = (row + r) * columns + column + k;
          if (row + r < rows && column + k < columns) set_vector(sums, at, vector_at(sums, at) + block[r][k]);
        }
      }
    }
  }
}

inline double backward_sweep(const Sweep& shared, float* adjoints, float* sums) {
  const Sweep a = shared;
  const TapeShape& shape = a.shape;
  double squares = 0;
  for (int end = a.steps; end > 0; end -= kSlopeSteps) {
    const int steps = std::min(end, kSlopeSteps);
    const float* const tape = a.tape + (end - steps) * shape.step_size() * kLanes;
    Vector of_lanes = splat(0);
    for (int step = steps - 1; step >= 0; --step) {
      of_lanes = of_lanes + step_back(a, tape + step * shape.step_size() * kLanes,
                                      a.scratch + step * shape.slope_size() * kLanes, adjoints);
    }
    squares += hn::GetLane(hn::SumOfLanes(FloatTag(), of_lanes));
    const float* const by_result = a.scratch + shape.hidden * kLanes;
    add_outer_products(shape, steps, a.scratch, shape.hidden, tape, shape.features(), sums);
    add_outer_products(shape, steps, by_result, shape.results(), tape, shape.terms(),
                       sums + shape.readout() * kLanes);
    if (!a.observe) continue;
    add_outer_products(shape, steps, by_result + shape.results() * kLanes, shape.states,
                       tape + shape.innovations() * kLanes, shape.outputs, sums + shape.observer() * kLanes);
  }
  return squares / 2;
}

}  // namespace credence::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace credence::detail::cpu::HWY_NAMESPACE {

const AdjointSimd& adjoint_table() {
  static const AdjointSimd simd{hwy::TargetName(HWY_TARGET), kLanes, forward_sweep, backward_sweep};
  return simd;
}

}  // namespace credence::detail::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace credence::detail::cpu {

const AdjointSimd& adjoint_simd(std::string_view instruction_set) {
  return CREDENCE_TABLE_NAMED(instruction_set, adjoint_table);
}

}  // namespace credence::detail::cpu
#endif
