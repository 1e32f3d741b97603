#include "ops/numbers.h"

#include <cmath>
#include <cstring>

#include "core/dtype.h"
#include "core/float_formats.h"

namespace stridewise {

Scalar nearest_element(DType dtype, double value) {
  const NumberKind kind = number_kind(dtype);
  if (kind == NumberKind::floating_point) {
    return Scalar::from_code(dtype, encode_float(dtype, value));
  }
  if (kind == NumberKind::boolean) {
    return Scalar(value != 0).to(dtype);
  }

  // The largest 64-bit integers are not doubles, so compare with the power of two just past them.
  const bool is_signed = kind == NumberKind::signed_integer;
  const int magnitude_bits = element_bits(dtype) - (is_signed ? 1 : 0);
  const double past_highest = std::ldexp(1.0, magnitude_bits);
  const double rounded = std::isnan(value) ? 0 : std::nearbyint(value);
  if (rounded >= past_highest) {
    return Scalar::from_code(dtype, ~uint64_t{0} >> (64 - magnitude_bits));
  }
  return Scalar(std::fmax(rounded, is_signed ? -past_highest : 0)).to(dtype);
}

double load_number(DType dtype, const std::byte* element) {
  if (dtype == DType::float32) {
    float value = 0;
    std::memcpy(&value, element, sizeof(value));
    return value;
  }

  uint64_t code = 0;
  std::memcpy(&code, element, element_bytes(dtype));
  return Scalar::from_code(dtype, code).as<double>();
}

void store_number(DType dtype, std::byte* element, double value) {
  if (dtype == DType::float32) {
    const auto single = static_cast<float>(value);
    std::memcpy(element, &single, sizeof(single));
    return;
  }

  const uint64_t code = nearest_element(dtype, value).code();
  std::memcpy(element, &code, element_bytes(dtype));
}

}  // namespace stridewise
