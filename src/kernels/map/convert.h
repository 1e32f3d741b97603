// Converts contiguous arrays between the types that tensors hold and those that kernels compute in.
// Arrays of the narrow types need no alignment.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"
#include "stridewise/dtype.h"

namespace stridewise::kernels {

/// real = (element - zero_point) * scale
struct ByteCodec {
  bool operator==(const ByteCodec&) const = default;

  float scale;
  int32_t zero_point;
  bool is_signed;
};

/// Offsets count words of four bytes. Zeros fill each line of the destination up to `words`.
struct RoundedLines {
  const std::byte* source;
  const int64_t* source_offsets;
  std::byte* destination;
  const int64_t* destination_offsets;
  int64_t lines;
  int64_t length;
  int64_t words;
  const float* factors = nullptr;  ///< If given, each line is first multiplied by these.
};

struct IntegerEpilogue;

struct ConvertKernels {
  template <Isa>
  static const ConvertKernels& compiled_for();

  /// From float16, bfloat16 or float32, exactly.
  void (*widen)(DType dtype, const std::byte* source, float* destination, int64_t count);

  /// The same, adding to what the destination holds.
  void (*accumulate)(DType dtype, const std::byte* source, float* destination, int64_t count);

  /// To float16 or bfloat16, rounding to nearest even. The two arrays may start at one address.
  void (*narrow)(DType dtype, const float* source, std::byte* destination, int64_t count);

  /// Rounds each line's floats to bfloat16, for a product that takes subnormals for zeros.
  void (*round_lines)(const RoundedLines& lines);

  /// The same for a machine that `has_bfloat16_products`.
  void (*round_lines_natively)(const RoundedLines& lines);

  /// Rounds `first[i]` and `second[i]` into word `i`, on to the end of a vector. A null `second`
  /// stands for zeros. Only for a machine that `has_bfloat16_products`.
  void (*round_pairs)(const float* first, const float* second, int32_t* words, int64_t count);

  /// Adds the real values of 8-bit elements to what the destination holds.
  void (*accumulate_quantized)(const ByteCodec& codec, const std::byte* source, float* destination,
                               int64_t count);

  /// To int8 or uint8, with one scale for all. The two arrays may start at one address.
  void (*narrow_quantized)(const IntegerEpilogue& rule, const float* source, std::byte* destination,
                           int64_t count);

  /// Whether the bits of any 16-bit float are, less its sign, above zero and below `least`.
  bool (*has_small_halves)(const std::byte* source, int64_t count, uint16_t least);

  /// Turns each two rows of 16-bit elements into one of words, as `a0 b0 a1 b1 ...`. Rows have no
  /// gaps between them, and are a whole number of vectors of words wide.
  void (*pair_rows)(const std::byte* source, int64_t pairs, int64_t width, std::byte* destination);

  /// The same from rows of int8 or uint8 that are `row_bytes` apart, to int16 less each column's
  /// zero point. Zeros make an odd number of rows even.
  void (*pair_centered_rows)(DType dtype, const std::byte* source, int64_t row_bytes, int64_t rows,
                             int64_t width, const int32_t* zero_points, std::byte* destination);

  /// From int8 or uint8, less the zero point.
  void (*center_to_int16)(DType dtype, const std::byte* source, int32_t zero_point,
                          int16_t* destination, int64_t count);
};

}  // namespace stridewise::kernels
