// The transforms of Winograd's F(4, 3) on two axes, in integers and exact.
//
// The points are 0, 1, -1, 2, -1/2 and infinity. With them, transformed inputs and weights both fit
// int16, and the result is 900 times the sum. Only that number's factor of 4 costs any of int32's
// range, since the odd 225 has an inverse in arithmetic that wraps.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/gemm/integer.h"
#include "kernels/winograd/tile_row.h"

namespace stridewise::kernels {

struct IntegerTile {
  static constexpr int outputs = 4;
  static constexpr int side = 6;
  static constexpr int points = side * side;

  /// The weights' transform along one axis.
  static constexpr int16_t weight_matrix[side][3] = {{15, 0, 0}, {-5, -5, -5}, {5, -5, 5},
                                                     {1, 2, 4},  {-4, 2, -1},  {0, 0, 15}};

  static constexpr int64_t largest_weight = 128;
  static constexpr int64_t largest_sum = INT32_MAX / 4;
};

struct IntegerWinogradKernels {
  template <Isa>
  static const IntegerWinogradKernels& compiled_for();

  /// The input is elements less their zero point, and whole tiles of it are read.
  void (*transform_input)(const TileRow& tiles, const int16_t* input, int16_t* points);

  /// For at most one panel of filters.
  void (*transform_output)(const TileRow& tiles, const int32_t* points, const int32_t* bias,
                           const IntegerEpilogue& epilogue, std::byte* output);
};

}  // namespace stridewise::kernels
