// Widens quantised weights to float32, for a product that reads each only once or twice.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// The shortest group that quantisers use, and a whole number of vectors everywhere.
inline constexpr int64_t code_run = 32;

/// `out = (code + offset) * scale`, for whole runs of contiguous codes.
struct CodeRuns {
  const std::byte* codes;
  const float* scales;
  const float* offsets;  ///< Null if there are none.
  float* out;
  int64_t runs;
  bool shares_scales;  ///< Whether a run has one scale and offset, and not one for each code.
};

struct CodeKernels {
  template <Isa>
  static const CodeKernels& compiled_for();

  void (*int8)(const CodeRuns& runs);
  void (*int4)(const CodeRuns& runs);  ///< The low half of a byte comes first.
};

}  // namespace stridewise::kernels
