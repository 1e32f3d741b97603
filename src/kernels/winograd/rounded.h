// The transforms of Winograd's F(2, 3) on two axes, around products in bfloat16.
//
// Along one axis, inputs a b c d and weights p q r give two outputs from four products:
//
//     inputs      a - c       b + c            c - b          b - d
//     weights       p    (p + q + r) / 2  (p - q + r) / 2       r
//     products     m0          m1               m2             m3
//     outputs        m0 + m1 + m2                 m1 - m2 - m3
//
// The first output never meets d, nor the second a. So unlike a larger tile, this one keeps each
// input's rounding error within its own windows. The transforms themselves are in float32.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"
#include "kernels/epilogue.h"
#include "kernels/winograd/tile_row.h"

namespace stridewise::kernels {

/// Only for a machine that `has_bfloat16_products`.
struct RoundedWinogradKernels {
  template <Isa>
  static const RoundedWinogradKernels& compiled_for();

  static constexpr int outputs = 2;
  static constexpr int side = 4;
  static constexpr int points = side * side;

  /// From `[tap][channel]` to `[point][channel]`, whose points are so many channels apart.
  void (*transform_weights)(const float* taps, int64_t channels, uint16_t* values,
                            int64_t point_stride);

  /// Whole tiles are read, two vectors of channels at a time.
  void (*transform_input)(const TileRow& tiles, const float* input, uint16_t* values);

  /// For at most one panel of filters.
  void (*transform_output)(const TileRow& tiles, const float* sums, const float* bias,
                           const Epilogue& epilogue, float* output);
};

}  // namespace stridewise::kernels
