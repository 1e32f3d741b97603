#include "core/float_formats.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "core/fail.h"

namespace stridewise {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// A format made of a sign, a biased exponent and a mantissa, with subnormals. Its codes here are
// without the sign. Any code above `largest` that is not infinity is a NaN.
struct FixedFields {
  int exponent_bits;
  int mantissa_bits;
  int bias;
  uint64_t largest;
  std::optional<uint64_t> infinity;
  std::optional<uint64_t> nan;

  uint64_t sign_bit() const { return uint64_t{1} << (exponent_bits + mantissa_bits); }
};

FixedFields fixed_fields(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return {8, 23, 127, 0x7F7FFFFF, 0x7F800000, 0x7FC00000};
    case DType::float16:
      return {5, 10, 15, 0x7BFF, 0x7C00, 0x7E00};
    case DType::bfloat16:
      return {8, 7, 127, 0x7F7F, 0x7F80, 0x7FC0};
    case DType::float8_e5m2:
      return {5, 2, 15, 0x7B, 0x7C, 0x7E};
    case DType::float8_e4m3fn:
      return {4, 3, 7, 0x7E, std::nullopt, 0x7F};
    case DType::float4_e2m1:
      return {2, 1, 1, 0x7, std::nullopt, std::nullopt};
    case DType::float4_e1m2:
      return {1, 2, 1, 0x7, std::nullopt, std::nullopt};
    default:
      fail("expected a floating-point type, got ", dtype);
  }
}

double decode_fixed(const FixedFields& format, uint64_t code) {
  const double sign = (code & format.sign_bit()) != 0 ? -1 : 1;
  const uint64_t magnitude = code & (format.sign_bit() - 1);
  if (magnitude > format.largest) {
    return std::copysign(magnitude == format.infinity ? infinity : not_a_number, sign);
  }

  // Subnormals share the smallest normal exponent and lack the hidden bit.
  const uint64_t exponent = std::max<uint64_t>(magnitude >> format.mantissa_bits, 1);
  const uint64_t significand = magnitude - ((exponent - 1) << format.mantissa_bits);
  return sign * std::ldexp(static_cast<double>(significand),
                           static_cast<int>(exponent) - format.bias - format.mantissa_bits);
}

// Unlike std::nearbyint, this does not depend on the caller's rounding mode.
uint64_t round_half_to_even(double value) {
  const auto whole = static_cast<uint64_t>(value);
  const double fraction = value - static_cast<double>(whole);
  return whole + (fraction > 0.5 || (fraction == 0.5 && whole % 2 == 1) ? 1 : 0);
}

uint64_t encode_fixed(const FixedFields& format, double value, Overflow overflow) {
  const uint64_t sign = std::signbit(value) ? format.sign_bit() : 0;
  if (std::isnan(value)) {
    return format.nan ? sign | *format.nan : format.largest;
  }

  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), 1 - format.bias);
    const uint64_t significand =
        round_half_to_even(std::ldexp(std::abs(value), format.mantissa_bits - exponent));

    // The hidden bit, and any carry from rounding, add into the exponent field.
    const uint64_t magnitude =
        (static_cast<uint64_t>(exponent + format.bias - 1) << format.mantissa_bits) + significand;
    if (magnitude <= format.largest) {
      return sign | magnitude;
    }
  }

  const uint64_t natural = format.infinity.value_or(format.nan.value_or(format.largest));
  return sign | (overflow == Overflow::saturate ? format.largest : natural);
}

uint64_t encode_float64(double value, Overflow overflow) {
  if (std::isinf(value) && overflow == Overflow::saturate) {
    value = std::copysign(std::numeric_limits<double>::max(), value);
  }
  return std::bit_cast<uint64_t>(value);
}

// E8M0: eight exponent bits and nothing else.

constexpr int e8m0_bias = 127;
constexpr uint64_t e8m0_nan = 255;

double decode_e8m0(uint64_t code) {
  return code == e8m0_nan ? not_a_number : std::ldexp(1.0, static_cast<int>(code) - e8m0_bias);
}

uint64_t encode_e8m0(double value, Overflow overflow) {
  if (std::isnan(value) || value < 0) {
    return e8m0_nan;
  }
  if (value <= decode_e8m0(0)) {
    return 0;
  }
  if (value >= 1.5 * decode_e8m0(e8m0_nan - 1)) {
    return overflow == Overflow::saturate ? e8m0_nan - 1 : e8m0_nan;
  }

  const int exponent = std::ilogb(value);
  return exponent + e8m0_bias + (std::ldexp(value, -exponent) >= 1.5 ? 1 : 0);
}

// HiFloat8: after the sign, a prefix says how the other bits divide into exponent and mantissa.

constexpr uint64_t hifloat8_sign = 0x80;
constexpr uint64_t hifloat8_nan = 0x80;
constexpr uint64_t hifloat8_infinity = 0x6F;
constexpr uint64_t hifloat8_largest = 0x6E;

constexpr double power_of_two(int exponent) {
  return exponent < 0 ? 1.0 / (1 << -exponent) : 1 << exponent;
}

// Reads the infinity code as the number that it displaces, which is where overflow rounds to.
constexpr double hifloat8_magnitude(int code) {
  if (code < 0x08) {
    return code == 0 ? 0 : power_of_two(code - 23);
  }

  const int exponent_bits = code < 0x10 ? 0 : 1 + (code >> 5);
  const int mantissa_bits = std::min(3, 5 - exponent_bits);
  const int significand = (1 << mantissa_bits) + code % (1 << mantissa_bits);

  // The exponent's first bit is its sign, and stands in place of its hidden leading one.
  int exponent = 0;
  if (exponent_bits > 0) {
    const int leading_one = 1 << (exponent_bits - 1);
    const int field = (code >> mantissa_bits) % (2 * leading_one);
    exponent = field >= leading_one ? -field : field + leading_one;
  }
  return significand * power_of_two(exponent - mantissa_bits);
}

double decode_hifloat8(uint64_t code) {
  if (code == hifloat8_nan) {
    return not_a_number;
  }
  const uint64_t unsigned_code = code % hifloat8_sign;
  const double magnitude = unsigned_code == hifloat8_infinity
                               ? infinity
                               : hifloat8_magnitude(static_cast<int>(unsigned_code));
  return code >= hifloat8_sign ? -magnitude : magnitude;
}

uint64_t encode_hifloat8(double value, Overflow overflow) {
  if (std::isnan(value)) {
    return hifloat8_nan;
  }

  // Codes are not in the order of their values, so rounding is a search.
  static constexpr auto ascending = [] {
    std::array<int, hifloat8_sign> codes{};
    std::iota(codes.begin(), codes.end(), 0);
    std::sort(codes.begin(), codes.end(), [](int left, int right) {
      return hifloat8_magnitude(left) < hifloat8_magnitude(right);
    });
    return codes;
  }();
  const auto* above = std::upper_bound(
      ascending.begin() + 1, ascending.end() - 1, std::abs(value),
      [](double magnitude, int code) { return magnitude < hifloat8_magnitude(code); });
  const double midpoint = (hifloat8_magnitude(above[-1]) + hifloat8_magnitude(above[0])) / 2;

  uint64_t code = std::abs(value) >= midpoint ? above[0] : above[-1];
  if (code == hifloat8_infinity && overflow == Overflow::saturate) {
    code = hifloat8_largest;
  }
  return value < 0 && code != 0 ? code | hifloat8_sign : code;
}

}  // namespace

double decode_float(DType dtype, uint64_t code) {
  switch (dtype) {
    case DType::float64:
      return std::bit_cast<double>(code);
    case DType::hifloat8:
      return decode_hifloat8(code);
    case DType::float8_e8m0:
      return decode_e8m0(code);
    default:
      return decode_fixed(fixed_fields(dtype), code);
  }
}

uint64_t encode_float(DType dtype, double value, Overflow overflow) {
  switch (dtype) {
    case DType::float64:
      return encode_float64(value, overflow);
    case DType::hifloat8:
      return encode_hifloat8(value, overflow);
    case DType::float8_e8m0:
      return encode_e8m0(value, overflow);
    default:
      return encode_fixed(fixed_fields(dtype), value, overflow);
  }
}

}  // namespace stridewise
