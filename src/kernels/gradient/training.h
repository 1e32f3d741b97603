// What batch normalisation and clipping need while training. Memory sets their speed, so each
// passes over its tensors once.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// With `d = x - centre`, adds `g` to the sums and `g * d` to the products. Without `g`, `d` takes
/// its place. The arithmetic is float64.
struct CentredRows {
  const float* x;
  const float* g;
  int64_t rows;
  int64_t length;
  int64_t stride;

  const double* centres;
  double* sums;
  double* products;
};

/// A mask has a bit for each element, in an order that depends on the instruction set. It is made
/// of whole blocks.
inline constexpr int64_t mask_block_words = 16;
inline constexpr int64_t mask_block_elements = 32 * mask_block_words;

struct TrainingKernels {
  template <Isa>
  static const TrainingKernels& compiled_for();

  void (*sum_all)(const CentredRows& rows);      ///< To one total.
  void (*sum_columns)(const CentredRows& rows);  ///< To a total for each column.

  /// Marks the elements that reach a bound. A bound of NaN is none. `out` may be `x`.
  void (*clip)(const float* x, float low, float high, float* out, uint32_t* mask, int64_t count);

  /// Copies, with zeros for the elements that are marked.
  void (*drop_marked)(const float* x, const uint32_t* mask, float* out, int64_t count);
};

}  // namespace stridewise::kernels
