// What the two plans of attention share.

#pragma once

#include <algorithm>

#include "ops/compose/loops.h"

namespace stridewise {

/// For results of `[batch, heads, queries, size]`.
inline int attention_threads(const Dims& results, int64_t keys) {
  return threads_for((1 + 0.05 * results[3]) * size_of_axes(results, 0, 3) * keys);
}

/// Turns each query's total weight into its result's factor. See `AttentionOptions`.
inline void invert_totals(float* totals, int64_t count, bool divides_by_zero) {
  std::transform(totals, totals + count, totals,
                 [&](float total) { return total != 0 || divides_by_zero ? 1 / total : 0; });
}

}  // namespace stridewise
