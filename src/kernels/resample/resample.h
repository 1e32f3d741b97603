// The two halves of a separable filter: merging whole rows into one, and filtering along a row.
//
// A row is a line of evenly spaced pixels, each of `channels` elements without gaps. Elements need
// not be aligned, except where they are gathered.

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

/// At least one row, and what each weighs.
struct Rows {
  const std::byte* const* starts;
  const double* weights;
  int64_t count;
};

/// How the rows of a merge lie, and its result too. Strides count elements.
struct RowShape {
  int64_t pixels;
  int64_t channels;
  int64_t pixel_stride;
};

/// Tap `t` of pixel `p` weighs `weights[t * weight_stride + p]`. One with no taps gets the fill.
struct PixelFilter {
  const Taps* taps;
  int64_t spacing;
  const double* weights;
  int64_t weight_stride;
  RowShape output;
  int64_t input_stride;
  uint64_t fill;  ///< An element's bits.
};

/// The same for pixels too narrow to fill a vector, in rows without gaps, with an entry per output
/// element. Each table is padded with zeros to a multiple of `gather_width`.
struct ElementFilter {
  const int32_t* firsts;
  const int32_t* counts;
  int32_t most_taps;
  int32_t spacing;
  const float* weights;
  int64_t weight_stride;
  int64_t elements;
  int32_t input_elements;

  /// For each entry of `firsts`, the least of the `gather_width` that start there.
  const int32_t* lowest_firsts;
  uint64_t fill;
};

inline constexpr int64_t gather_width = 16;

/// The same for single elements in windows that are 1 or 2 apart. It reads the windows of whole
/// vectors of outputs, wherever they lie.
struct WindowFilter {
  int64_t first;
  int64_t step;
  int64_t taps;
  int64_t spacing;
  const float* weights;  ///< `[tap][output]`, with outputs padded to a multiple of `gather_width`.
  int64_t outputs;
};

/// Output rows that differ only in where they lie. Each is merged into a line of `scratch`, which
/// has the margins that its windows need. Steps count bytes.
struct RowRun {
  int64_t count;
  int64_t length;  ///< Of an input row.
  int64_t input_step;
  int64_t scratch_step;
  int64_t output_step;
  std::byte* scratch;
};

/// One way to combine taps, for one element type.
struct Resampler {
  /// `destination` may be one of the rows.
  void (*merge_rows)(const Rows& rows, const RowShape& shape, std::byte* destination);

  /// Merges the rows on the way, anew for each tap.
  void (*filter_pixels)(const PixelFilter& filter, const Rows& rows, std::byte* destination);

  /// These two are null unless the elements take four bytes, except that any copy has the first.
  void (*filter_elements)(const ElementFilter& filter, const std::byte* row,
                          std::byte* destination);
  void (*filter_windows)(const WindowFilter& filter, const Rows& rows, const RowRun& run,
                         std::byte* destination);

  float neutral;  ///< Changes no result if it has a weight of 0.
};

struct ResampleKernels {
  template <Isa>
  static const ResampleKernels& compiled_for();

  /// Of a single tap, for any type of that many bits.
  Resampler copy_8;
  Resampler copy_16;
  Resampler copy_32;
  Resampler copy_64;

  /// A maximum reads no weights, and lets NaN win.
  Resampler max_int8;
  Resampler max_uint8;
  Resampler max_float32;
  Resampler max_float64;

  Resampler sum_float32;
  Resampler sum_float64;
};

}  // namespace stridewise::kernels
