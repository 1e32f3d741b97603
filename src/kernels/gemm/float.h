// One panel of filters times one block of pixels, for convolutions and for matrix products, whose
// columns and rows those are.
//
// The kernels know nothing of rank, stride, dilation, padding or layout. Two tables of offsets say
// it all: the input value for line `l` and depth step `k` (one channel at one tap) is
//
//     input[line_offsets[l] + depth_offsets[k]].
//
// An offset counts *words* of four bytes, each a float32 or two neighbouring channels of bfloat16.
// The kernels differ in that, and in what a vector's lanes hold, which decides what a line is.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"
#include "kernels/epilogue.h"
#include "kernels/gemm/skipping.h"

namespace stridewise::kernels {

/// Where a panel's sums lie. Along the lanes they are contiguous.
struct Sums {
  float* data;
  const int64_t* line_offsets;
  int64_t filter_stride;
  int64_t panel_stride = 0;  ///< For a kernel that takes several panels at once.
};

struct GemmPanel {
  const void* input;
  const int64_t* line_offsets;
  int64_t lines;
  int64_t line_pixels;
  const int64_t* depth_offsets;
  int64_t depth;
  bool is_depth_contiguous;  ///< Whether each depth offset is one more than the last.

  /// For a kernel that has `step_words`: the depth is runs of so many neighbouring words.
  int64_t run_words = 1;

  Skips skips = {};

  /// `[depth][filters]` words, with filters that lie along lanes padded to whole vectors.
  const void* weights = nullptr;
  int64_t filters = 0;

  /// Weights to bring into the cache meanwhile, as many as these.
  const void* next_weights = nullptr;

  /// The result is the products' sum plus `previous`, or plus `bias` if that has no data. Whole
  /// vectors are read from both, and from the input.
  const float* bias = nullptr;
  Sums previous = {};
  Sums result = {};

  Epilogue epilogue = {};
};

struct GemmKernel {
  void (*run)(const GemmPanel& panel);
  int64_t max_filters;  ///< The widest panel.

  /// If `run` takes subnormals for zeros, a slower kernel that does not. Where none arise, the two
  /// give the same bits.
  void (*run_with_subnormals)(const GemmPanel& panel) = nullptr;

  /// How many neighbouring words of input it can multiply at once.
  int64_t step_words = 1;

  /// How many lines it reads at once, spaced like the first two, wherever the last one lies.
  int64_t tile_lines = 0;
};

struct GemmKernels {
  template <Isa>
  static const GemmKernels& compiled_for();

  int64_t lanes;

  /// Lanes are filters and a line is one pixel. Input values are broadcast, from any layout.
  GemmKernel across_filters;
  SkippingKernel<GemmPanel> skipping;  ///< It exists only for AVX2 and AVX-512.

  /// Lanes are pixels and a line is a row of them. Weights are broadcast.
  GemmKernel across_pixels;

  /// The same for more filters and fewer pixels at a time, which leaves it time to fetch its input
  /// from afar. It exists only for AVX-512.
  GemmKernel tall_across_pixels;

  /// Like `across_filters`, on bfloat16. It widens each pair in registers.
  GemmKernel bfloat16_across_filters;
  static constexpr int widening_rows = 4;

  /// The same for a machine that `has_bfloat16_products`, whose instruction takes subnormals for
  /// zeros. An instruction set that never has those repeats the kernel above.
  GemmKernel bfloat16_dot_across_filters;
};

}  // namespace stridewise::kernels
