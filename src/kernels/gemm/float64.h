// Sums of float64 products, for convolutions, their gradients, correlations and matrix products.
//
// As in float.h, the input is found through two tables of offsets: one entry for each line, and one
// for each step of the depth. The kernels differ in what a vector's lanes hold. Each adds a sum's
// products in the order of the depth, wherever in a tile that sum falls. Nothing needs alignment.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// The depths of several evenly spaced lines, merged so that what they share is loaded once.
struct StackedDepth {
  static constexpr int height = 4;

  const int64_t* offsets = nullptr;  ///< From the first line.
  const uint8_t* readers = nullptr;  ///< For each offset, a bit for each line that reads it.
  int64_t count = 0;
};

/// Memory that is wanted soon, with as many rows and pixels as a panel. Steps count bytes.
struct UpcomingRows {
  const std::byte* first = nullptr;
  int64_t row_step = 0;
  int64_t pixel_step = 0;
};

/// Some lines times a panel of columns. Offsets and steps count elements.
struct DoublePanel {
  /// Vectors that load from here are whole, even where fewer lanes are wanted.
  const double* input;
  const int64_t* line_offsets;
  int64_t lines;
  const int64_t* depth_offsets;
  int64_t depth;

  /// `[depth][columns]`. If the lanes are columns, this and the bias are read in whole vectors.
  const double* weights;
  int64_t weight_step;
  int64_t columns;

  /// One for each column. If null, the products are added to what the sums hold.
  const double* bias;

  /// Only the wanted lanes are touched.
  double* sums;
  const int64_t* sum_offsets;

  // Where a line is a row of adjacent pixels: how many, and how far apart two columns' sums lie.
  int64_t pixels = 1;
  int64_t column_step = 1;

  /// If not empty, it stands in for the depth. There is then one column, of evenly spaced rows.
  StackedDepth stacked = {};

  /// Each tile of a stack prefetches its own part of these.
  UpcomingRows upcoming[2] = {};
};

struct DoubleKernels {
  template <Isa>
  static const DoubleKernels& compiled_for();

  int64_t lanes;
  int64_t tile_lines;
  int64_t max_columns;
  int64_t max_pixel_columns;

  /// Lanes are columns, up to `max_columns`.
  void (*across_columns)(const DoublePanel& panel);

  /// Lanes are pixels, for up to `max_pixel_columns`. It needs a bias.
  void (*across_pixels)(const DoublePanel& panel);

  /// The same for one column, with each product rounded before it is added. That gives the same
  /// bits on every processor.
  void (*across_pixels_unfused)(const DoublePanel& panel);

  /// Depthwise: each column has an input of its own, next to that of the column before. Lanes are
  /// columns, of which there may be any number. It needs a bias.
  void (*across_channels)(const DoublePanel& panel);
};

}  // namespace stridewise::kernels
