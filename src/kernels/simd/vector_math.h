// Elementary functions on vectors of float32. Each is within a few ulp everywhere and passes NaN
// on. Highway's own are specified only over part of the range, and it has no error function.
//
// The polynomials are minimax fits of the relative error, over the intervals given beside them.

#pragma once

#include "kernels/simd/float_vectors.h"

namespace stridewise::kernels {
namespace {

// These two keep a NaN in `x`. So do x86's instructions, if it is their second operand.

HWY_INLINE Floats at_least(Floats x, Floats lowest) {
  return HWY_ARCH_X86 ? hn::Max(lowest, x) : hn::IfThenElse(hn::Lt(x, lowest), lowest, x);
}

HWY_INLINE Floats at_most(Floats x, Floats highest) {
  return HWY_ARCH_X86 ? hn::Min(highest, x) : hn::IfThenElse(hn::Gt(x, highest), highest, x);
}

HWY_INLINE Floats clamp(Floats x, Floats lowest, Floats highest) {
  return at_most(at_least(x, lowest), highest);
}

HWY_INLINE Floats hard_sigmoid(Floats x, Floats slope, Floats offset) {
  return clamp(hn::Add(hn::Mul(x, slope), offset), splat(0), splat(1));
}

HWY_INLINE Floats hard_swish(Floats x) {
  return hn::Mul(x, hard_sigmoid(x, splat(1.0f / 6), splat(0.5f)));
}

HWY_INLINE Floats if_negative(Floats x, Floats then, Floats otherwise) {
  return hn::IfThenElse(hn::Lt(x, splat(0)), then, otherwise);
}

/// The coefficients start with the highest power's.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float first, Rest... rest) {
  Floats sum = splat(first);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

inline constexpr hn::RebindToSigned<hn::ScalableTag<float>> integers;
using Integers = hn::Vec<hn::RebindToSigned<hn::ScalableTag<float>>>;

/// For exponents from -126 to 127.
HWY_INLINE Floats power_of_two(Integers exponent) {
  return hn::BitCast(floats, hn::ShiftLeft<23>(hn::Add(exponent, hn::Set(integers, 127))));
}

// Adding this rounds to a whole number, and leaves that in the low bits.
inline constexpr float rounding_shift = 0x1.8p23f;

inline constexpr float log2_e = 1.442695f;

// ln 2 comes in two parts. The first is so short that its products are exact.
inline constexpr float ln2_head = 0.693359375f;
inline constexpr float ln2_tail = -2.1219444e-4f;

/// The number `2^exponent * (1 + fraction)`.
struct Exponential {
  /// e to the power of `x`, for `|x|` up to 170.
  static HWY_INLINE Exponential of(Floats x) {
    const Floats shift = splat(rounding_shift);
    const Floats shifted = hn::MulAdd(x, splat(log2_e), shift);
    const Floats whole = hn::Sub(shifted, shift);
    const Floats rest =
        hn::NegMulAdd(whole, splat(ln2_tail), hn::NegMulAdd(whole, splat(ln2_head), x));

    // (exp(r) - 1 - r) / r^2 for |r| up to ln(2) / 2.
    const Floats curve =
        polynomial(rest, 0.0013901278f, 0.008363162f, 0.041666854f, 0.16666578f, 0.5f);
    return {hn::Sub(hn::BitCast(integers, shifted), hn::BitCast(integers, shift)),
            hn::MulAdd(hn::Mul(rest, rest), curve, rest)};
  }

  /// Scales in two steps, so that the result overflows and underflows as it should.
  HWY_INLINE Floats times(Floats factor) const {
    const Integers half = hn::ShiftRight<1>(exponent);
    return hn::Mul(hn::Mul(hn::MulAdd(fraction, factor, factor), power_of_two(half)),
                   power_of_two(hn::Sub(exponent, half)));
  }

  Integers exponent;
  Floats fraction;
};

HWY_INLINE Floats exp(Floats x) {
  return Exponential::of(clamp(x, splat(-105), splat(89))).times(splat(1));
}

/// exp(x) - 1, for `x` that is not positive.
HWY_INLINE Floats expm1_of_negative(Floats x) {
  const Exponential power = Exponential::of(at_least(x, splat(-20)));
  const Floats scale = power_of_two(power.exponent);
  return hn::MulAdd(power.fraction, scale, hn::Sub(scale, splat(1)));
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats decay = expm1_of_negative(hn::Mul(hn::Abs(x), splat(-2)));
  return hn::CopySign(hn::Div(decay, hn::Add(decay, splat(2))), x);
}

/// `2^Scale * exp(-x - correction)` as `power * mantissa`, for a tiny correction. This is cheaper
/// than `Exponential` for callers whose range one power of two can span, given the right scale.
template <int Scale>
struct Decay {
  static HWY_INLINE Decay of(Floats x, Floats correction = splat(-0.0f)) {
    // The low bits of `shifted` are the power's biased exponent.
    const Floats shift = splat(rounding_shift + 127 + Scale);
    const Floats shifted = hn::NegMulAdd(x, splat(log2_e), shift);
    const Floats whole = hn::Sub(shifted, shift);
    const Floats rest = hn::Add(
        hn::MulAdd(whole, splat(ln2_tail), hn::MulAdd(whole, splat(ln2_head), x)), correction);

    // exp(-r) for |r| up to ln(2) / 2.
    return {
        hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(integers, shifted))),
        polynomial(rest, -0.008290239f, 0.041898414f, -0.1666764f, 0.49999145f, -0.9999997f, 1.0f)};
  }

  Floats power;
  Floats mantissa;
};

/// 1 / (1 + exp(-x)), with both halves scaled. The power is infinite at the lower bound, where the
/// result has already faded to zero.
HWY_INLINE Floats sigmoid(Floats x) {
  const Floats scale = splat(0x1p-32f);
  const auto decay = Decay<-32>::of(clamp(x, splat(-111), splat(30)));
  return hn::Div(scale, hn::MulAdd(decay.mantissa, decay.power, scale));
}

/// What rounding took from `half_square`, which is `x * x / 2`.
HWY_INLINE Floats half_square_error(Floats x, Floats half_square) {
  const Floats half = splat(0.5f);
  if constexpr (HWY_NATIVE_FMA) {
    return hn::MulSub(hn::Mul(x, half), x, half_square);
  } else {
    // The square of the leading 12 bits is exact.
    const Floats head = hn::And(x, hn::BitCast(floats, hn::Set(integers, -4096)));
    return hn::MulAdd(hn::Mul(hn::Sub(x, head), half), hn::Add(x, head),
                      hn::MulSub(hn::Mul(head, half), head, half_square));
  }
}

/// The chance that a standard normal variable exceeds `|x|`.
HWY_INLINE Floats normal_tail(Floats x) {
  const Floats distance = at_most(hn::Abs(x), splat(14.5f));

  // The exponential would magnify the rounding of a square.
  const Floats half_square = hn::Mul(hn::Mul(distance, splat(0.5f)), distance);
  const auto bell = Decay<32>::of(half_square, half_square_error(distance, half_square));

  // The tail over the bell, for distances up to 14.5.
  constexpr float unscale = 0x1p-32f;
  const Floats above = polynomial(distance, 0.39894694f * unscale, 3.9381182f * unscale,
                                  17.758919f * unscale, 42.479008f * unscale, 48.45941f * unscale);
  const Floats below =
      polynomial(distance, 1, 9.872025f, 45.500496f, 116.54513f, 162.28809f, 96.91882f);
  return hn::Mul(hn::Mul(hn::Div(above, below), bell.mantissa), bell.power);
}

/// (1 + erf(x / sqrt(2))) / 2, without that formula's cancellation.
HWY_INLINE Floats normal_distribution(Floats x) {
  const Floats tail = normal_tail(x);
  return if_negative(x, tail, hn::Sub(splat(1), tail));
}

HWY_INLINE Floats erf(Floats x) {
  // erf(x) / x as a function of x^2, up to 1.
  const Floats ratio = polynomial(hn::Mul(x, x), -0.00056314096f, 0.004917548f, -0.02671131f,
                                  0.1128018f, -0.37612325f, 1.1283791f);

  // From 4 on the result is 1, and going further would only make slow subnormal numbers.
  const Floats tail = normal_tail(hn::Mul(at_most(hn::Abs(x), splat(4)), splat(1.4142135f)));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(1)), hn::Mul(x, ratio),
                        hn::CopySign(hn::NegMulAdd(tail, splat(2), splat(1)), x));
}

}  // namespace
}  // namespace stridewise::kernels
