// Element-wise work on 8-bit integers, whose real values never leave the registers.
//
// Each kernel gives the very results of ONNX's float32 operations. NaN is quantised to 0.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/dispatch.h"
#include "kernels/map/convert.h"
#include "kernels/map/map.h"

namespace stridewise::kernels {

/// The scales that these kernels take. Within them nothing overflows or becomes subnormal.
constexpr bool is_moderate_scale(float scale) {
  return scale >= 1e-15F && scale <= 1e15F;
}

/// A quantised sum in integers. With `x` and `y` moved into the range of int8, it is
///
///     lowest + clamp((x * factors[0] + y * factors[1] + offset) >> shift, 0, span).
struct FixedPointSum {
  static constexpr int32_t largest_factor = 0x7FFF'00;

  std::array<int32_t, 2> factors;
  int32_t offset;
  int shift;
  int32_t lowest;
  int32_t span;
};

/// Dequantises two elements, adds or multiplies them, clips the result and quantises it.
struct QuantizedArithmetic {
  ByteCodec first;
  ByteCodec second;
  ByteCodec result;
  float lowest;
  float highest;
  bool multiplies = false;

  /// A quicker way to the same results, if there is one.
  std::optional<FixedPointSum> fixed_point{};
};

/// A byte for the bits of each byte.
using ByteTable = std::array<uint8_t, 256>;

/// Contiguous rows. The result may be either operand.
struct ByteRows {
  std::byte* result;
  const std::byte* first;
  const std::byte* second;
  std::array<int64_t, 3> strides;  ///< From row to row, of the three above.
  int64_t rows;
  int64_t length;
};

struct QuantizedKernels {
  template <Isa>
  static const QuantizedKernels& compiled_for();

  void (*quantize)(const ByteCodec& codec, const std::byte* floats, std::byte* elements,
                   int64_t count);
  void (*dequantize)(const ByteCodec& codec, const std::byte* elements, std::byte* floats,
                     int64_t count);

  /// The same two with the elements held as float32. Alpha is the scale, beta the zero point, and
  /// gamma the type's lowest value.
  MapKernel quantize_floats;
  MapKernel dequantize_floats;

  /// The lowest and highest of some floats and 0. A NaN among them makes both NaN.
  std::array<float, 2> (*find_range)(const float* values, int64_t count);

  void (*arithmetic)(const QuantizedArithmetic& rule, const ByteRows& rows);

  /// It reads no second operand.
  void (*look_up)(const ByteTable& table, const ByteRows& rows);

  /// The same for a machine that `has_byte_permutes`.
  void (*look_up_by_permutes)(const ByteTable& table, const ByteRows& rows);
};

}  // namespace stridewise::kernels
