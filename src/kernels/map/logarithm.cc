#include "kernels/map/logarithm.h"

#include <limits>
#include <numbers>

#include "kernels/map/rows.h"
#include "kernels/simd/vector_math.h"

namespace stridewise::kernels {
namespace {

using FloatLimits = std::numeric_limits<float>;

// With x = 2^e * m for m between sqrt(1/2) and sqrt(2), log(m) is 2 atanh((m - 1) / (m + 1)).
HWY_INLINE Floats logarithm(Floats x) {
  const auto is_tiny = hn::Lt(x, splat(FloatLimits::min()));
  const Integers bits =
      hn::BitCast(integers, hn::IfThenElse(is_tiny, hn::Mul(x, splat(0x1p24F)), x));
  const Integers power = hn::ShiftRight<23>(hn::Sub(bits, hn::Set(integers, 0x3F3504F3)));
  const Floats exponent =
      hn::Sub(hn::ConvertTo(floats, power), hn::IfThenElseZero(is_tiny, splat(24)));
  const Floats excess =
      hn::Sub(hn::BitCast(floats, hn::Sub(bits, hn::ShiftLeft<23>(power))), splat(1));

  // 2 * ratio is excess - ratio * excess, which leaves the leading term exact.
  const Floats ratio = hn::Div(excess, hn::Add(excess, splat(2)));
  const Floats square = hn::Mul(ratio, ratio);
  const Floats series = polynomial(square, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3);
  const Floats near_one = hn::MulAdd(ratio, hn::MulSub(series, square, excess), excess);
  const Floats result =
      hn::MulAdd(exponent, splat(ln2_head), hn::MulAdd(exponent, splat(ln2_tail), near_one));

  const Floats beyond = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-FloatLimits::infinity()),
                                       if_negative(x, splat(FloatLimits::quiet_NaN()), x));
  return hn::IfThenElse(hn::And(hn::Gt(x, splat(0)), hn::Le(x, splat(FloatLimits::max()))), result,
                        beyond);
}

// The factor makes up for the rounding of 1 + x.
HWY_INLINE Floats log_one_plus(Floats x) {
  const Floats sum = hn::Add(x, splat(1));
  const Floats kept = hn::Sub(sum, splat(1));
  const Floats factor = hn::IfThenElse(hn::Eq(kept, x), splat(1), hn::Div(x, kept));
  return hn::IfThenElse(hn::Eq(kept, splat(0)), x, hn::Mul(logarithm(sum), factor));
}

// exp(|x|) * factor, which may be finite where the exponential is not.
HWY_INLINE Floats grown(Floats x, Floats factor) {
  return Exponential::of(at_most(hn::Abs(x), splat(90))).times(factor);
}

HWY_INLINE Floats exp_minus_one(Floats x) {
  const Floats decay = expm1_of_negative(hn::Neg(hn::Abs(x)));
  return hn::CopySign(if_negative(x, decay, grown(x, decay)), x);
}

HWY_INLINE Floats hyperbolic_sine(Floats x) {
  const Floats decay = expm1_of_negative(hn::Mul(hn::Abs(x), splat(-2)));
  return hn::CopySign(grown(x, hn::Mul(decay, splat(0.5F))), x);
}

HWY_INLINE Floats hyperbolic_cosine(Floats x) {
  const Floats decay = expm1_of_negative(hn::Mul(hn::Abs(x), splat(-2)));
  return grown(x, hn::MulAdd(decay, splat(0.5F), splat(1)));
}

// log(1 + excess), which for an `x` too large to square is log(2x).
HWY_INLINE Floats area_from(Floats x, Floats excess) {
  const auto is_large = hn::Gt(x, splat(0x1p30F));
  return hn::Add(log_one_plus(hn::IfThenElse(is_large, x, excess)),
                 hn::IfThenElseZero(is_large, splat(std::numbers::ln2_v<float>)));
}

HWY_INLINE Floats area_sine(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats root = hn::Sqrt(hn::MulAdd(x, x, splat(1)));
  return hn::CopySign(
      area_from(size, hn::MulAdd(size, hn::Div(size, hn::Add(root, splat(1))), size)), x);
}

HWY_INLINE Floats area_cosine(Floats x) {
  const Floats past_one = hn::Sub(x, splat(1));
  return area_from(x, hn::MulAdd(hn::Sqrt(past_one), hn::Sqrt(hn::Add(x, splat(1))), past_one));
}

HWY_INLINE Floats area_tangent(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats doubled = log_one_plus(hn::Div(hn::Add(size, size), hn::Sub(splat(1), size)));
  return hn::CopySign(hn::Mul(doubled, splat(0.5F)), x);
}

}  // namespace

template <>
const LogarithmKernels& LogarithmKernels::compiled_for<this_isa>() {
  static constexpr LogarithmKernels table = {
      .log = unary<logarithm>,
      .log1p = unary<log_one_plus>,
      .expm1 = unary<exp_minus_one>,
      .sinh = unary<hyperbolic_sine>,
      .cosh = unary<hyperbolic_cosine>,
      .asinh = unary<area_sine>,
      .acosh = unary<area_cosine>,
      .atanh = unary<area_tangent>,
  };
  return table;
}

}  // namespace stridewise::kernels
