// The two halves of a separable filter: merging whole rows into one, and filtering along a row.
//
// A row is a line of pixels with no gaps, each of `channels` elements. Elements need not be
// aligned, except where they are gathered.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// The evenly spaced input elements that one output reads along an axis.
struct Taps {
  int64_t first = 0;
  int64_t count = 0;
};

/// At least one row. `destination` may be one of them.
struct RowMerge {
  const std::byte* const* rows;
  const double* weights;
  int64_t count;
  int64_t length;  ///< In elements.
  std::byte* destination;
};

/// Tap `t` of pixel `p` weighs `weights[t * weight_stride + p]`. One with no taps gets the fill.
struct PixelFilter {
  const Taps* taps;
  int64_t spacing;
  const double* weights;
  int64_t weight_stride;
  int64_t pixels;
  int64_t channels;
  uint64_t fill;  ///< An element's bits.
};

/// The same for pixels too narrow to fill a vector, with an entry per output element. Each table is
/// padded with zeros to a multiple of `gather_width`.
struct ElementFilter {
  const int32_t* firsts;
  const int32_t* counts;
  int32_t most_taps;
  int32_t spacing;
  const float* weights;
  int64_t weight_stride;
  int64_t elements;
  uint64_t fill;
};

inline constexpr int64_t gather_width = 16;

/// One way to combine taps, for one element type.
struct Resampler {
  void (*merge_rows)(const RowMerge& merge);
  void (*filter_pixels)(const PixelFilter& filter, const std::byte* row, std::byte* destination);

  /// Null unless the elements are float32.
  void (*filter_elements)(const ElementFilter& filter, const std::byte* row,
                          std::byte* destination);
};

struct ResampleKernels {
  template <Isa>
  static const ResampleKernels& compiled_for();

  /// A maximum reads no weights, lets NaN win, and keeps the winner's bits. That of a single tap
  /// therefore copies any type of its size.
  Resampler max_int8;
  Resampler max_uint8;
  Resampler max_int16;
  Resampler max_float32;
  Resampler max_float64;

  Resampler sum_float32;
  Resampler sum_float64;
};

}  // namespace stridewise::kernels
