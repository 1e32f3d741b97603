#include "core/dtype.h"

#include <array>

#include "core/fail.h"
#include "core/names.h"

namespace stridewise {
namespace {

struct Description {
  std::string_view name;
  int bits;
  NumberKind kind;
};

// In the order of the enumerators.
constexpr std::array<Description, dtype_count> descriptions = {{
    {"bool", 8, NumberKind::boolean},
    {"int8", 8, NumberKind::signed_integer},
    {"uint8", 8, NumberKind::unsigned_integer},
    {"int16", 16, NumberKind::signed_integer},
    {"uint16", 16, NumberKind::unsigned_integer},
    {"int32", 32, NumberKind::signed_integer},
    {"uint32", 32, NumberKind::unsigned_integer},
    {"int64", 64, NumberKind::signed_integer},
    {"uint64", 64, NumberKind::unsigned_integer},
    {"float16", 16, NumberKind::floating_point},
    {"bfloat16", 16, NumberKind::floating_point},
    {"float32", 32, NumberKind::floating_point},
    {"float64", 64, NumberKind::floating_point},
    {"hifloat8", 8, NumberKind::floating_point},
    {"float8_e5m2", 8, NumberKind::floating_point},
    {"float8_e4m3fn", 8, NumberKind::floating_point},
    {"float8_e8m0", 8, NumberKind::floating_point},
    {"float4_e2m1", 4, NumberKind::floating_point},
    {"float4_e1m2", 4, NumberKind::floating_point},
    {"int4", 4, NumberKind::signed_integer},
    {"uint4", 4, NumberKind::unsigned_integer},
}};

const Description& describe(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  if (index >= descriptions.size()) {
    fail("dtype ", index, " is not an element type");
  }
  return descriptions[index];
}

}  // namespace

int element_bits(DType dtype) {
  return describe(dtype).bits;
}

NumberKind number_kind(DType dtype) {
  return describe(dtype).kind;
}

std::string_view to_string(DType dtype) {
  return describe(dtype).name;
}

DType parse_dtype(std::string_view name) {
  return static_cast<DType>(&find_by_name(descriptions, name, "dtype") - descriptions.data());
}

}  // namespace stridewise
