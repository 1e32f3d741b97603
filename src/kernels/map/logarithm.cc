#include "kernels/map/logarithm.h"

#include <limits>
#include <numbers>

#include "kernels/map/rows.h"
#include "kernels/simd/vector_math.h"

namespace stridewise::kernels {
namespace {

using FloatLimits = std::numeric_limits<float>;

// A positive number as 2^exponent * (1 + excess), with the second factor between sqrt(1/2) and
// sqrt(2).
struct Binade {
  HWY_INLINE explicit Binade(Floats x) {
    const auto is_tiny = hn::Lt(x, splat(FloatLimits::min()));
    const Integers bits =
        hn::BitCast(integers, hn::IfThenElse(is_tiny, hn::Mul(x, splat(0x1p24F)), x));
    const Integers power = hn::ShiftRight<23>(hn::Sub(bits, hn::Set(integers, 0x3F3504F3)));
    exponent = hn::Sub(hn::ConvertTo(floats, power), hn::IfThenElseZero(is_tiny, splat(24)));
    excess = hn::Sub(hn::BitCast(floats, hn::Sub(bits, hn::ShiftLeft<23>(power))), splat(1));
  }

  Floats exponent;
  Floats excess;
};

// log(1 + excess) is 2 atanh(excess / (2 + excess)).
HWY_INLINE Floats logarithm(Floats x) {
  const auto [exponent, excess] = Binade(x);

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

// 2^(y * log2(size)). The product needs float64, since the power magnifies its rounding.
HWY_INLINE Floats power_of_size(Floats size, Floats y) {
  const hn::ScalableTag<double> wide;
  const hn::Half<hn::ScalableTag<float>> half;
  const auto all = [&](double value) STRIDEWISE_INLINE { return hn::Set(wide, value); };

  // 0 and infinity get exponents so large that any `y` but 0 takes the result to a limit.
  const Binade parts(size);
  const Floats exponent = hn::IfThenElse(
      hn::Eq(size, splat(0)), splat(-FloatLimits::infinity()),
      hn::IfThenElse(hn::IsInf(size), splat(FloatLimits::infinity()), parts.exponent));

  hn::Vec<decltype(half)> wholes[2];
  hn::Vec<decltype(half)> rests[2];
  unroll<2>([&](int side) STRIDEWISE_INLINE {
    const auto widened = [&](Floats x) STRIDEWISE_INLINE {
      const auto lanes =
          hn::PromoteTo(wide, side == 0 ? hn::LowerHalf(half, x) : hn::UpperHalf(half, x));
      return hn::Min(hn::Max(lanes, all(-1e100)), all(1e100));
    };
    const auto excess = widened(parts.excess);
    const auto ratio = hn::Div(excess, hn::Add(excess, all(2)));
    auto series = all(2 * std::numbers::log2e / 11);
    for (const int odd : {9, 7, 5, 3, 1}) {
      series = hn::MulAdd(series, hn::Mul(ratio, ratio), all(2 * std::numbers::log2e / odd));
    }
    const auto product = hn::Mul(widened(y), hn::MulAdd(ratio, series, widened(exponent)));
    const auto bounded = hn::Min(hn::Max(product, all(-200)), all(200));
    const auto whole = hn::Round(bounded);
    wholes[side] = hn::DemoteTo(half, whole);
    rests[side] = hn::DemoteTo(half, hn::Mul(hn::Sub(bounded, whole), all(std::numbers::ln2)));
  });

  Exponential result = Exponential::of(hn::Combine(floats, rests[1], rests[0]));
  const Integers whole = hn::ConvertTo(integers, hn::Combine(floats, wholes[1], wholes[0]));
  result.exponent = hn::Add(result.exponent, whole);
  return result.times(splat(1));
}

HWY_INLINE Floats any_power(Floats x, Floats y) {
  const Floats size = power_of_size(hn::Abs(x), y);
  const Floats halved = hn::Mul(y, splat(0.5F));
  const auto is_whole = hn::Eq(hn::Floor(y), y);
  const auto is_odd = hn::AndNot(hn::Eq(hn::Floor(halved), halved), is_whole);
  const auto has_no_root = hn::AndNot(is_whole, hn::And(hn::Lt(x, splat(0)), hn::IsFinite(x)));
  const auto is_unknown = hn::Or(hn::Or(hn::IsNaN(x), hn::IsNaN(y)), has_no_root);
  const Floats result = hn::IfThenElse(is_unknown, splat(FloatLimits::quiet_NaN()),
                                       hn::IfThenElse(is_odd, hn::CopySignToAbs(size, x), size));
  return hn::IfThenElse(hn::Or(hn::Eq(x, splat(1)), hn::Eq(y, splat(0))), splat(1), result);
}

// Networks mostly square or cube.
HWY_INLINE Floats power(Floats x, Floats y) {
  const auto squares = hn::Eq(y, splat(2));
  const auto is_small = hn::Or(squares, hn::Eq(y, splat(3)));
  const Floats square = hn::Mul(x, x);
  const Floats small = hn::IfThenElse(squares, square, hn::Mul(square, x));
  return hn::AllTrue(floats, is_small) ? small : hn::IfThenElse(is_small, small, any_power(x, y));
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
      .power = binary<kernels::power>,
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
