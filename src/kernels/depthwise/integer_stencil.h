// Depthwise convolution of 8-bit integers with a 3x3 or 5x5 window, read in place and requantised.
//
// A *strip* is one vector of a row's outputs, and the window rolls down it. A row's taps are
// interleaved into words once, and then meet the weights of every output row that is under way.
// Steps count bytes.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/depthwise/stencil.h"
#include "kernels/dispatch.h"
#include "kernels/gemm/integer.h"

namespace stridewise::kernels {

/// All that belongs to the channels of a strip's outputs, each in its `interleaved_lane`.
struct StripWeights {
  static constexpr int64_t outputs = 64;

  /// A fifth tap has a word to itself, and this byte of it.
  static constexpr int64_t fifth_byte_of(int64_t output) { return output / 4 % 4; }

  alignas(outputs) int32_t bias[outputs];
  float factors[outputs];
  float offsets[outputs];

  /// By row of the window. Bytes that hold no weight are zero.
  int8_t first_taps[5][outputs][4];
  int8_t fifth_taps[5][outputs][4];
};

/// The last two are for pixels that are adjacent in the input and in the result.
enum class StripLayout : uint8_t {
  apart,      ///< Each pixel starts a strip.
  joined,     ///< Strips run on through the ends of pixels. The stride is 1.
  alternate,  ///< A strip has as many whole pixels as fit. The stride is 2, and pixels are whole
              ///< words.
};

struct IntegerStencilPatch {
  int taps;  ///< Along each axis, which it may overhang by half of them.
  StencilAxis rows;
  StencilAxis columns;
  int64_t channels;

  StripLayout layout;

  /// Strips take these in turn, and start again when they run out.
  const StripWeights* weights;
  int64_t period;

  const std::byte* input;  ///< At row 0 and column 0.
  bool is_signed;          ///< Then the weights expect elements that are 128 higher.
  uint8_t fill;            ///< An element of the input's type.

  std::byte* result;         ///< At the first output.
  IntegerEpilogue epilogue;  ///< Its scales are not read.
};

struct IntegerStencilKernels {
  template <Isa>
  static const IntegerStencilKernels& compiled_for();

  /// Only for a processor that `has_dot_products`. It is null without masked loads of bytes.
  void (*run)(const IntegerStencilPatch& patch);
};

}  // namespace stridewise::kernels
