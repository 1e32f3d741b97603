#include "kernels/map/trigonometry.h"

#include <numbers>

#include "kernels/map/rows.h"
#include "kernels/simd/vector_math.h"

namespace stridewise::kernels {
namespace {

// Taking multiples of pi from an angle cancels most of its digits, so that is done in float64.

// The first part is so short that its products are exact, for angles up to `largest_angle`.
constexpr double pi_head = 0x1.921fb544p+1;
constexpr double pi_tail = 0x1.0b4611a626331p-33;
constexpr float largest_angle = 0x1p20f;

HWY_INLINE Doubles wide(double value) {
  return hn::Set(doubles, value);
}

// Taylor's series, which is within 1e-9 from -pi/2 to pi/2.
HWY_INLINE Doubles sine_near_zero(Doubles x) {
  constexpr double coefficients[] = {-1 / 39916800.0, 1 / 362880.0, -1 / 5040.0,
                                     1 / 120.0,       -1 / 6.0,     1};
  const Doubles square = hn::Mul(x, x);
  Doubles sum = wide(1 / 6227020800.0);
#pragma GCC unroll 6
  for (const double coefficient : coefficients) {
    sum = hn::MulAdd(sum, square, wide(coefficient));
  }
  return hn::Mul(sum, x);
}

// sin(x + phase * pi)
HWY_INLINE Doubles shifted_sine(Doubles x, double phase) {
  const Doubles half_turns = hn::Round(hn::MulAdd(x, wide(std::numbers::inv_pi), wide(phase)));
  const Doubles multiple = hn::Sub(half_turns, wide(phase));
  const Doubles rest =
      hn::NegMulAdd(multiple, wide(pi_tail), hn::NegMulAdd(multiple, wide(pi_head), x));

  const Doubles turns = hn::Mul(half_turns, wide(0.5));
  return sine_near_zero(hn::IfThenElse(hn::Eq(turns, hn::Floor(turns)), rest, hn::Neg(rest)));
}

// The standard library takes the rare angles that are too large, and the infinities.
template <bool IsCosine>
HWY_NOINLINE void mend_large_angles(const float* angles, float* results) {
  for (int64_t lane = 0; lane < float_lanes; ++lane) {
    if (const double angle = angles[lane]; angle > largest_angle) {
      results[lane] = static_cast<float>(IsCosine ? __builtin_cos(angle) : __builtin_sin(angle));
    }
  }
}

template <bool IsCosine>
HWY_INLINE Floats circular(Floats x) {
  constexpr hn::Half<hn::ScalableTag<float>> half;
  const auto of_half = [&](auto angles) STRIDEWISE_INLINE {
    return hn::DemoteTo(half, shifted_sine(hn::PromoteTo(doubles, angles), IsCosine ? 0.5 : 0));
  };
  const Floats size = hn::Abs(x);
  Floats result =
      hn::Combine(floats, of_half(hn::UpperHalf(half, size)), of_half(hn::LowerHalf(half, size)));

  if (HWY_UNLIKELY(!hn::AllFalse(floats, hn::Gt(size, splat(largest_angle))))) {
    HWY_ALIGN float angles[float_lanes];
    HWY_ALIGN float results[float_lanes];
    hn::Store(size, floats, angles);
    hn::Store(result, floats, results);
    mend_large_angles<IsCosine>(angles, results);
    result = hn::Load(floats, results);
  }
  return IsCosine ? result : hn::Xor(result, hn::Xor(x, size));
}

// The angle of the point (x, y), where neither is negative.
HWY_INLINE Floats angle_of(Floats x, Floats y) {
  constexpr float pi = std::numbers::pi_v<float>;
  constexpr float tan_of_eighth_pi = 0.41421356f;

  // Measured from the nearest of the two axes and the diagonal, the angle is at most pi/8.
  const auto is_flat = hn::Lt(y, hn::Mul(x, splat(tan_of_eighth_pi)));
  const auto is_steep = hn::Lt(x, hn::Mul(y, splat(tan_of_eighth_pi)));
  const auto choose = [&](Floats flat, Floats diagonal, Floats steep) STRIDEWISE_INLINE {
    return hn::IfThenElse(is_flat, flat, hn::IfThenElse(is_steep, steep, diagonal));
  };
  const Floats slope = hn::Div(choose(y, hn::Sub(y, x), hn::Neg(x)), choose(x, hn::Add(y, x), y));

  const Floats square = hn::Mul(slope, slope);
  const Floats series = polynomial(square, 1 / 17.0f, -1 / 15.0f, 1 / 13.0f, -1 / 11.0f, 1 / 9.0f,
                                   -1 / 7.0f, 1 / 5.0f, -1 / 3.0f);
  return hn::Add(choose(splat(0), splat(pi / 4), splat(pi / 2)),
                 hn::MulAdd(hn::Mul(series, square), slope, slope));
}

HWY_INLINE Floats arc_cosine(Floats x) {
  const Floats height = hn::Sqrt(hn::Mul(hn::Sub(splat(1), x), hn::Add(splat(1), x)));
  const Floats angle = angle_of(hn::Abs(x), height);
  return if_negative(x, hn::Sub(splat(std::numbers::pi_v<float>), angle), angle);
}

HWY_INLINE Floats arc_tangent(Floats x) {
  return hn::CopySign(angle_of(splat(1), hn::Abs(x)), x);
}

HWY_INLINE Floats arc_sine(Floats x) {
  const Floats width = hn::Sqrt(hn::Mul(hn::Sub(splat(1), x), hn::Add(splat(1), x)));
  return hn::CopySign(angle_of(width, hn::Abs(x)), x);
}

HWY_INLINE Floats tangent(Floats x) {
  return hn::Div(circular<false>(x), circular<true>(x));
}

}  // namespace

template <>
const TrigonometryKernels& TrigonometryKernels::compiled_for<this_isa>() {
  static constexpr TrigonometryKernels table = {
      .sin = unary<circular<false>>,
      .cos = unary<circular<true>>,
      .tan = unary<tangent>,
      .asin = unary<arc_sine>,
      .acos = unary<arc_cosine>,
      .atan = unary<arc_tangent>,
  };
  return table;
}

}  // namespace stridewise::kernels
