// Elementary functions on vectors of float32. Each is within a few ulp everywhere and passes NaN
// on. Highway's own are specified only over part of the range, and it has no error function.
//
// The polynomials are minimax fits of the relative error, over the intervals given beside them.

#pragma once

#include <array>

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

/// `-x` as `whole * ln(2) - rest`, where `|rest|` is at most ln(2) / 2.
struct Reduced {
  /// `exponent_bits` then holds `whole + Offset`.
  template <int Offset>
  static HWY_INLINE Reduced of(Floats x) {
    const Floats shift = splat(rounding_shift + Offset);
    const Floats shifted = hn::NegMulAdd(x, splat(log2_e), shift);
    const Floats whole = hn::Sub(shifted, shift);
    const Floats rest = hn::MulAdd(whole, splat(ln2_tail), hn::MulAdd(whole, splat(ln2_head), x));
    return {hn::ShiftLeft<23>(hn::BitCast(integers, shifted)), rest};
  }

  Integers exponent_bits;
  Floats rest;
};

/// Multiplies by a power of two, if the result is a normal number.
HWY_INLINE Floats add_to_exponent(Floats x, Integers exponent_bits) {
  return hn::BitCast(floats, hn::Add(hn::BitCast(integers, x), exponent_bits));
}

struct Quotient {
  HWY_INLINE Floats value() const { return hn::Div(above, below); }

  Floats above;
  Floats below;
};

/// Pade's quotient for a power of e, `(even - odd) / (even + odd)`, times the power of two. For a
/// function that divides anyway it takes fewer steps than a polynomial.
HWY_INLINE Quotient pade_quotient(const Reduced& x, Floats even, Floats odd_over_rest) {
  return {add_to_exponent(hn::NegMulAdd(x.rest, odd_over_rest, even), x.exponent_bits),
          hn::MulAdd(x.rest, odd_over_rest, even)};
}

#if HWY_MAX_BYTES == 64

/// 1 / (1 + exp(-x)), in stages. Two vectors hold 2^(n / 32), which leaves so small a rest that a
/// parabola does for its power.
struct Sigmoid {
  // It cancels, and leaves room for exponents from -44 to 161.
  static constexpr float scale = 0x1p-48f;

  static constexpr auto roots_of_two = [] {
    std::array<float, 2 * float_lanes> roots{};
    double root = scale;
    for (float& entry : roots) {
      entry = static_cast<float>(root);
      root *= 1.0218971486541166;
    }
    return roots;
  }();

  /// `exp(-x) * scale` is `power * exp(-rest)`.
  struct Split {
    Floats power;
    Floats rest;
  };

  static HWY_INLINE Split reduce(Floats x) {
    const Floats bounded = clamp(x, splat(-111), splat(30));
    const Floats shift = splat(rounding_shift / roots_of_two.size());
    const Floats shifted = hn::NegMulAdd(bounded, splat(log2_e), shift);
    const Floats exponent = hn::Sub(shifted, shift);
    const __m512 root = _mm512_permutex2var_ps(_mm512_loadu_ps(&roots_of_two[0]),
                                               hn::BitCast(integers, shifted).raw,
                                               _mm512_loadu_ps(&roots_of_two[float_lanes]));
    return {{_mm512_maskz_scalef_ps(0xFFFF, root, exponent.raw)},
            hn::MulAdd(exponent, splat(ln2_tail), hn::MulAdd(exponent, splat(ln2_head), bounded))};
  }

  static HWY_INLINE Quotient quotient(const Split& split, Floats /*x*/) {
    return {splat(scale),
            hn::MulAdd(split.power, polynomial(split.rest, 0.5f, -1.0000147f, 1.0f), splat(scale))};
  }
};

#else

/// 1 / (1 + exp(-x)), in stages.
struct Sigmoid {
  static HWY_INLINE Reduced reduce(Floats x) {
    return Reduced::of<0>(clamp(x, splat(-111), splat(30)));
  }

  static HWY_INLINE Quotient quotient(const Reduced& reduced, Floats /*x*/) {
    // The scale cancels, and leaves room for exponents from -44 to 161.
    constexpr float scale = 0x1.8p-48f;
    const Floats square = hn::Mul(reduced.rest, reduced.rest);
    const Quotient power = pade_quotient(reduced, polynomial(square, 12 * scale, 120 * scale),
                                         polynomial(square, scale, 60 * scale));
    return {power.below, hn::Add(power.below, power.above)};
  }
};

#endif

HWY_INLINE Floats sigmoid(Floats x) {
  return Sigmoid::quotient(Sigmoid::reduce(x), x).value();
}

/// `x * x + addend`, where those nearly cancel.
HWY_INLINE Floats square_plus(Floats x, Floats addend) {
  if constexpr (HWY_NATIVE_FMA) {
    return hn::MulAdd(x, x, addend);
  } else {
    // The square of the leading 12 bits is exact.
    const Floats head = hn::And(x, hn::BitCast(floats, hn::Set(integers, -4096)));
    return hn::MulAdd(hn::Sub(x, head), hn::Add(x, head), hn::MulAdd(head, head, addend));
  }
}

/// The chance that a standard normal variable exceeds `|x|`, in stages.
struct NormalTail {
  static HWY_INLINE Floats distance_of(Floats x) { return at_most(hn::Abs(x), splat(14.5f)); }

  /// The bell is `2^whole * exp(-rest / 2)`. It would magnify the rounding of a square, so `rest`
  /// has none. Both halves of the quotient are scaled by 2^50, and only its value may be subnormal.
  static HWY_INLINE Reduced reduce(Floats x) {
    const Floats distance = distance_of(x);
    const Floats shift = splat(rounding_shift + 50);
    const Floats shifted = hn::NegMulAdd(hn::Mul(distance, distance), splat(log2_e / 2), shift);
    const Floats whole = hn::Sub(shifted, shift);
    return {hn::ShiftLeft<23>(hn::BitCast(integers, shifted)),
            hn::MulAdd(whole, splat(2 * ln2_tail),
                       square_plus(distance, hn::Mul(whole, splat(2 * ln2_head))))};
  }

  static HWY_INLINE Quotient quotient(const Reduced& reduced, Floats x) {
    const Floats square = hn::Mul(reduced.rest, reduced.rest);
    const Quotient bell =
        pade_quotient(reduced, polynomial(square, 24, 960.0f), hn::Add(square, splat(240)));

    // The tail over the bell, for distances up to 14.5.
    constexpr float scale = 0x1p50f;
    const Floats distance = distance_of(x);
    const Floats above =
        polynomial(distance, 0.39894694f, 3.9381182f, 17.758919f, 42.479008f, 48.45941f);
    const Floats below = polynomial(distance, scale, 9.872025f * scale, 45.500496f * scale,
                                    116.54513f * scale, 162.28809f * scale, 96.91882f * scale);
    return {hn::Mul(above, bell.above), hn::Mul(below, bell.below)};
  }
};

HWY_INLINE Floats normal_tail(Floats x) {
  return NormalTail::quotient(NormalTail::reduce(x), x).value();
}

/// (1 + erf(x / sqrt(2))) / 2, without that formula's cancellation.
HWY_INLINE Floats normal_distribution(Floats x, Floats tail) {
  return if_negative(x, tail, hn::Sub(splat(1), tail));
}

/// `destination[i] = finish(source[i], Function's value)`, which may be in place.
template <class Function, class Finish>
HWY_INLINE void map_in_stages(const float* source, float* destination, int64_t count,
                              const Finish& finish) {
  for_each_vector_in_stages(
      count,
      [&](auto place) STRIDEWISE_INLINE { return Function::reduce(place.load(floats, source)); },
      [&](const auto& reduced, auto place)
          STRIDEWISE_INLINE { return Function::quotient(reduced, place.load(floats, source)); },
      [&](const Quotient& quotient, auto place) STRIDEWISE_INLINE {
        place.store(finish(place.load(floats, source), quotient.value()), floats, destination);
      });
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
