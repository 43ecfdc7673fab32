// Highway's include guard, which lets the file in once for each instruction set.
#if defined(CREDENCE_SIMD_UNIT) == defined(HWY_TARGET_TOGGLE)
#ifdef CREDENCE_SIMD_UNIT
#undef CREDENCE_SIMD_UNIT
#else
#define CREDENCE_SIMD_UNIT
#endif

#include "kernels/cpu/simd/math-inl.hpp"
#include "kernels/cpu/simd/trajectory.hpp"

// The tanh of a state-space model's hidden unit, in two halves that a loop can overlap.
HWY_BEFORE_NAMESPACE();
namespace credence::detail::cpu::HWY_NAMESPACE {

/// e^2z = 2^n 2^r, with |r| ≤ ½.
struct TanhExponent {
  WordVector n;  ///< in the place of a float's exponent
  Vector r;
};

/// From z in the units of kUnitScale, which is at most kLargestUnitSum in size.
HWY_INLINE TanhExponent tanh_exponent(Vector scaled) {
  const Vector rounded = scaled + splat(kRounder);
  return {hn::ShiftLeft<23>(bits_of(rounded)), scaled - (rounded - splat(kRounder))};
}

HWY_INLINE Vector within(Vector x, float bound) { return hn::Min(hn::Max(x, splat(-bound)), splat(bound)); }

/// tanh z = (e^2z − 1) / (e^2z + 1), within 4e-7: the sums that it enters need no relative precision near 0.
/// 2^r is taken as a ratio of quadratics, so one division serves both. Their coefficients are minimax, and
/// exact at ±½, so that there are no jumps.
HWY_INLINE Vector tanh_of(const TanhExponent& e) {
  constexpr float kEven = 25.04558F, kOdd = 8.6800708F;
  const Vector below = hn::MulAdd(e.r - splat(kOdd), e.r, splat(kEven));
  const Vector above = from_bits(bits_of(hn::MulAdd(e.r, splat(2 * kOdd), below)) + e.n);
  return (above - below) / (above + below);
}

}  // namespace credence::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
