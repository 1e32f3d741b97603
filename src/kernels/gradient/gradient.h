// What gradients need beside the matrix products and Winograd's transforms.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/copy/box.h"
#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// The weight gradient of a depthwise layer over a block of pixels, with channels in the lanes:
///
///     sums[tap][channel] += x[pixel_offsets[p] + tap_offsets[tap] + channel] * dy[p][channel]
///
/// After the taps' sums comes one more line, to which `dy` itself is added.
struct ChannelProducts {
  const float* x;
  const int64_t* pixel_offsets;
  int64_t pixels;
  const int64_t* tap_offsets;
  int64_t taps;
  const float* dy;
  int64_t dy_pitch;
  int64_t channels;  ///< Whole vectors of them are read and written.
  float* sums;
  int64_t sum_pitch;

  /// Two stretches to prefetch, each of a vector for every pixel and vector of channels.
  const std::byte* upcoming[2];
};

/// Pixels whose channels lie side by side, in whole vectors.
struct PixelRows {
  float* data;
  int64_t pixels;
  int64_t pitch;
};

struct GradientKernels {
  template <Isa>
  static const GradientKernels& compiled_for();

  void (*multiply_channels)(const ChannelProducts& products);

  /// For each channel, raises `peaks` to the largest magnitude. Each four pixels add the square of
  /// their sum of squares to `powers`, which also shows any NaN.
  void (*tally)(const PixelRows& rows, double* powers, float* peaks);

  void (*make_absolute)(const PixelRows& rows);

  /// These add where a copy would overwrite, so a destination may repeat. A cell is one element,
  /// and needs no alignment.
  void (*add_floats)(const Box& box, const std::byte* source, std::byte* destination);
  void (*add_doubles)(const Box& box, const std::byte* source, std::byte* destination);
};

}  // namespace stridewise::kernels
