// Which taps meet only zeros, and so need no arithmetic.

#pragma once

#include <cstdint>

#include "ops/conv/problem.h"
#include "ops/conv/weights.h"

namespace stridewise {

/// Either end may lie beyond the outputs that exist.
struct OutputRange {
  bool contains(int64_t output) const { return output >= first && output < end; }

  int64_t first;
  int64_t end;
};

/// Whether all padding holds zeros, and is small enough to be addressed as if it were in memory.
bool has_only_zero_padding(const ConvProblem& problem);

/// Zero times infinity is NaN, so a product with padding can be left out only if this holds.
bool are_finite(const ConvWeights& weights);

/// The objection of an algorithm that leaves such products out.
inline std::string_view nonfinite_weights(const ConvProblem& /*problem*/,
                                          const ConvWeights& weights) {
  return are_finite(weights) ? "" : "some weights are not finite";
}

/// The outputs for which `tap` reads the input, on an axis with only zero padding.
OutputRange outputs_meeting_data(const Axis& axis, int64_t tap);

/// The share of such an axis's pairs of output and tap that read the input.
double share_meeting_data(const PixelAxis& source);

}  // namespace stridewise
