// Exact products of bytes, summed in int16, for processors without dot products.
//
// `pmaddubsw` multiplies 32 bytes and adds them in pairs. Adding its results as they are takes half
// the instructions of widening them, but they may saturate, and their sums may overflow. Many
// trained layers stay clear of both, and the Cauchy-Schwarz inequality can prove that cheaply:
//
//     |sum (x - x0) w|  <=  |x - x0| |w|.
//
// So each tile of lines and each panel of weights is measured once, and where the two meet, their
// lengths choose the quickest arithmetic that is safe. If inputs are about 15 from their zero point
// and weights about 30 from theirs, an int16 can take 32767 / (15 * 30) = 72 products.

#pragma once

#include <cstddef>
#include <cstdint>

namespace stridewise::kernels {

/// A step is 16 bytes of input, of which each int16 lane meets 8.
inline constexpr int64_t short_step_words = 4;

/// The most steps whose products are summed in int16 before they are widened.
inline constexpr int64_t longest_short_run = 16;

/// The largest squared length of what one lane meets: in one pair, and then in a run of 1, 2, 4 and
/// more steps. The rest fill a vector.
struct alignas(32) RunNorms {
  int32_t squares[8];
};

struct WeightNorms {
  RunNorms whole;

  /// Of the positive weights or the negative ones. They are all that can move a sum one way if the
  /// input is never below its zero point.
  RunNorms of_one_sign;

  /// The largest magnitude of a pair's positive weights together, or of its negative ones.
  int32_t pair_sum;
};

/// What the kernel needs beyond a panel's own fields.
struct ShortSums {
  static constexpr int64_t tile_lines = 6;

  /// Measuring the input takes as long as multiplying it by so many filters.
  static constexpr int64_t measuring_filters = 8;

  /// A whole number of cache lines.
  static constexpr int64_t scratch_bytes(int64_t lines, int64_t steps) {
    return 64 * (steps + 1 + (lines + 2 * tile_lines - 1) / (2 * tile_lines));
  }

  std::byte* scratch = nullptr;  ///< As `measure_input` left it.
  int32_t zero_point = 0;        ///< Of the input. The bias must allow for it, as usual.
  const WeightNorms* weights = nullptr;
};

}  // namespace stridewise::kernels
