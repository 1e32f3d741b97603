#include "stridewise/scalar.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/float_formats.h"

namespace stridewise {
namespace {

uint64_t code_mask(DType dtype) {
  return ~uint64_t{0} >> (64 - element_bits(dtype));
}

// The value, if it is a whole number of at most 64 bits.
std::optional<Wide> whole_value(const Scalar& scalar) {
  switch (number_kind(scalar.dtype())) {
    case NumberKind::boolean:
      return scalar.code() != 0 ? 1 : 0;
    case NumberKind::unsigned_integer:
      return scalar.code();
    case NumberKind::signed_integer: {
      const int spare_bits = 64 - element_bits(scalar.dtype());
      return static_cast<int64_t>(scalar.code() << spare_bits) >> spare_bits;
    }
    case NumberKind::floating_point:
      break;
  }

  const double value = decode_float(scalar.dtype(), scalar.code());
  if (std::trunc(value) != value || std::abs(value) > 0x1p64) {
    return std::nullopt;
  }
  return static_cast<Wide>(value);
}

// Rounds to 53 bits, whatever the caller's rounding mode. On the way to a narrower `target` it
// rounds to odd instead of to nearest, so that the next rounding gives what a single one would.
double to_double(Wide value, DType target) {
  const auto magnitude = static_cast<uint64_t>(value < 0 ? -value : value);
  const uint64_t unit = uint64_t{1} << std::max(0, 11 - std::countl_zero(magnitude));
  const uint64_t kept = magnitude / unit;
  const uint64_t lost = magnitude % unit;

  const bool is_odd = kept % 2 == 1;
  const bool round_up = target == DType::float64 ? 2 * lost > unit || (2 * lost == unit && is_odd)
                                                 : lost != 0 && !is_odd;
  const double rounded = static_cast<double>(kept + (round_up ? 1 : 0)) * static_cast<double>(unit);
  return value < 0 ? -rounded : rounded;
}

uint64_t float_code(const Scalar& scalar, DType dtype) {
  if (!is_floating_point(scalar.dtype())) {
    return encode_float(dtype, to_double(*whole_value(scalar), dtype));
  }

  const double value = decode_float(scalar.dtype(), scalar.code());
  if (std::isnan(value) && is_packed(dtype)) {
    fail(dtype, " cannot hold nan");
  }
  return encode_float(dtype, value);
}

uint64_t integer_code(const Scalar& scalar, DType dtype) {
  const bool is_signed = number_kind(dtype) == NumberKind::signed_integer;
  const uint64_t highest = dtype == DType::boolean ? 1 : code_mask(dtype) >> (is_signed ? 1 : 0);
  const int64_t lowest = is_signed ? -static_cast<int64_t>(highest) - 1 : 0;

  const std::optional<Wide> value = whole_value(scalar);
  if (!value || *value < lowest || *value > highest) {
    fail(dtype, " cannot hold ", scalar, "; it takes whole numbers from ", lowest, " to ", highest);
  }
  return static_cast<uint64_t>(*value) & code_mask(dtype);
}

template <class Float>
std::string shortest_decimal(Float value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

}  // namespace

Scalar Scalar::from_code(DType dtype, uint64_t code) {
  if (code > code_mask(dtype)) {
    fail("a ", dtype, " code is at most ", code_mask(dtype), ", got ", code);
  }

  Scalar scalar;
  scalar.dtype_ = dtype;
  scalar.code_ = code;
  return scalar;
}

Scalar Scalar::to(DType dtype) const {
  if (dtype == dtype_) {
    return *this;
  }
  return from_code(
      dtype, is_floating_point(dtype) ? float_code(*this, dtype) : integer_code(*this, dtype));
}

std::string to_string(const Scalar& scalar) {
  switch (number_kind(scalar.dtype())) {
    case NumberKind::boolean:
      return scalar.code() != 0 ? "true" : "false";
    case NumberKind::unsigned_integer:
      return std::to_string(scalar.code());
    case NumberKind::signed_integer:
      return std::to_string(scalar.as<int64_t>());
    case NumberKind::floating_point:
      break;
  }
  return scalar.dtype() == DType::float64 ? shortest_decimal(scalar.as<double>())
                                          : shortest_decimal(scalar.as<float>());
}

}  // namespace stridewise
