// Products and direct convolution of 8-bit integers, exact in int32.
//
// Each multiplication takes a word of input and a word of weights, four bytes or two int16 each,
// and adds all their products to one sum. The input word for line `l` and depth step `k` starts at
//
//     input + line_offsets[l] + depth_offsets[k],
//
// at any alignment. A word may take in bytes that no tap reads, if their weights are zero, so its
// elements can be neighbouring channels or neighbouring pixels alike. Offsets count bytes.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"
#include "kernels/gemm/short_sums.h"
#include "kernels/gemm/skipping.h"
#include "stridewise/dtype.h"

namespace stridewise::kernels {

/// A sum becomes `sum * factor + offset`. Each list has an entry per filter, and is read in whole
/// vectors.
struct SumScales {
  SumScales operator+(int64_t filters) const {
    return factors != nullptr ? SumScales{factors + filters, offsets + filters} : SumScales{};
  }

  const float* factors = nullptr;
  const float* offsets = nullptr;
};

/// What becomes of finished sums.
struct IntegerEpilogue {
  enum class Result : uint8_t {
    sums,       ///< int32, as they are.
    floats,     ///< Scaled to float32, for an epilogue that goes on elsewhere.
    quantized,  ///< Scaled, rounded and saturated to 8 bits.
  };

  Result result = Result::sums;
  SumScales scales = {};

  int32_t zero_point = 0;
  int32_t lowest = 0;
  int32_t highest = 0;

  /// False if packing's saturation does all of the clamping: the bounds are those of the type, and
  /// no scaled sum leaves the range of int32.
  bool needs_ceiling = true;
};

struct IntegerPanel {
  const std::byte* input = nullptr;
  const int64_t* line_offsets = nullptr;
  int64_t lines = 0;
  const int64_t* depth_offsets = nullptr;
  int64_t depth = 0;

  /// How many sums a line has.
  int64_t length = 0;

  /// `[depth][filters]` words, with filters that lie along lanes padded to whole vectors.
  const std::byte* weights = nullptr;

  /// As many, for `across_filters` to bring into the cache meanwhile.
  const std::byte* next_weights = nullptr;

  const int32_t* bias = nullptr;

  IntegerEpilogue epilogue = {};
  std::byte* output = nullptr;
  const int64_t* output_offsets = nullptr;

  /// For `across_filters` alone. If given, a vector for each line: each filter's zero point times
  /// that is taken off its sum.
  const int32_t* window_sums = nullptr;
  const int32_t* weight_zero_points = nullptr;

  /// For `across_channels` alone: whether only the first tap of the last step has weights.
  bool ends_in_lone_tap = false;

  /// For `across_groups` alone: how many words a group's channels make. It is 1, 2 or 4.
  int64_t group_words = 0;

  Skips skips = {};
  ShortSums short_sums = {};
};

struct ShortSumMeasures {
  /// Measures one packed panel.
  WeightNorms (*weights)(const std::byte* words, int64_t steps, int64_t columns);

  /// Comes before the runs that share an input, with any of their panels.
  void (*input)(const IntegerPanel& panel);

  /// What those runs will take, judged by a few lines, over what the plain kernel would.
  double (*share_of_time)(const IntegerPanel& panel);
};

/// Where one of a vector's `bytes` lies among four vectors of words, after interleaving within
/// blocks of 16 bytes. Byte `16 * a + 4 * b + c` is in lane `4 * a + c` of vector `b`. Packing
/// undoes that.
constexpr int64_t interleaved_lane(int64_t byte, int64_t bytes) {
  return byte / 4 % 4 * (bytes / 4) + byte / 16 * 4 + byte % 4;
}

struct IntegerKernel {
  void (*run)(const IntegerPanel& panel) = nullptr;
  DType input = DType::uint8;  ///< int8, uint8 or int16.

  /// int8 or int16. If they are wider than the input, a step has two words of weights: the first
  /// for its even bytes, and the second for its odd ones.
  DType weights = DType::int8;

  /// How many neighbouring words of input a step multiplies.
  int64_t step_words = 1;

  /// How many lines it reads at once, spaced like the first two, wherever the last one lies.
  int64_t tile_lines = 0;

  const ShortSumMeasures* measures = nullptr;  ///< Only for the kernel that sums in int16.
};

/// One kernel for each thing that a vector's lanes may hold.
struct IntegerKernelSet {
  /// Lanes are filters, and a line is a pixel, whose words are broadcast.
  IntegerKernel across_filters = {};

  /// The same for int16 input. The dot-product instructions take half as many of those.
  IntegerKernel across_filters_wide = {};

  /// Lanes are pixels, and a line is a filter, whose weights are broadcast. The input's pixels are
  /// one byte apart, and then each word's last weight must be zero, or two bytes apart. Whole
  /// vectors are read and written.
  IntegerKernel across_pixels = {};
  IntegerKernel across_even_pixels = {};

  /// Lanes are channels, each with its own filter, and a line is a pixel. A step has four offsets,
  /// which its words take a byte from each. A panel has as many filters as a vector has bytes, and
  /// each one's weights, bias and scales are in its `interleaved_lane`. Whole vectors are read.
  IntegerKernel across_channels = {};

  /// The same for groups that have as many filters as channels. A step has one offset, and a word
  /// of weights for each of the `group_words`. Only `dot` has it.
  IntegerKernel across_groups = {};

  /// For the operands of `across_filters`, with a zero point of 0. Few sets have it.
  SkippingKernel<IntegerPanel> skipping = {};
};

struct IntegerGemmKernels {
  template <Isa>
  static const IntegerGemmKernels& compiled_for();

  int64_t lanes;        ///< The sums in a vector.
  int64_t max_filters;  ///< The widest panel of `across_filters`.

  /// These multiply int16, since the instruction that multiplies bytes in pairs saturates.
  IntegerKernelSet plain;

  /// Only for a processor that `has_dot_products`.
  IntegerKernelSet dot;

  /// With weights up to this magnitude that instruction cannot saturate. Only x86 has the set, and
  /// only its `across_filters`.
  static constexpr int largest_small_weight = 64;
  IntegerKernelSet small;

  /// For any int8 weights; see short_sums.h. Only AVX2 has the set, and only across filters.
  IntegerKernelSet short_sums;

  /// Flips each byte's top bit, which turns int8 into uint8 that is 128 higher, and back. Whole
  /// vectors are read and written.
  void (*flip_signs)(std::byte* elements, int64_t count);
};

}  // namespace stridewise::kernels
