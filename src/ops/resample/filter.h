// Pooling and resizing are both separable: which elements an output reads, and how much each one
// weighs, is a product of one small table per axis. This is the form in which they state that.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/fail.h"
#include "core/shape.h"
#include "kernels/resample/resample.h"
#include "runtime/memory.h"
#include "stridewise/scalar.h"

namespace stridewise {

using kernels::Taps;

/// To be called before any table is filled, which can take seconds and gigabytes. Throws if the
/// longest is so long that a few numbers in a model could use up all memory, or if it is long and
/// serves an output that could never be allocated.
inline void check_table_size(int64_t entries, const Dims& output_shape, DType dtype) {
  constexpr int64_t most_entries = int64_t{1} << 27;
  constexpr int64_t trifling_entries = int64_t{1} << 16;
  if (entries > most_entries) {
    fail("an axis is too large: its table needs ", entries, " entries, and the limit is ",
         most_entries);
  }
  if (entries > trifling_entries) {
    with_context(concatenate("an output of shape ", output_shape, " is too large"),
                 [&] { check_allocation(byte_count(output_shape, dtype)); });
  }
}

struct AxisFilter {
  /// One entry per output. An axis with none passes through unchanged.
  std::vector<Taps> taps;
  int64_t spacing = 1;

  /// `[tap][output]`. If the stride is 0, all of an output's taps weigh the same.
  std::vector<double> weights;
  int64_t weight_stride = 0;

  bool passes_through() const { return taps.empty(); }

  double weight(int64_t output, int64_t tap) const {
    return weights.empty() ? 1 : weights[tap * weight_stride + output];
  }

  /// Whether an output has the taps and weights of the one before it, `step` further on.
  bool repeats_previous(int64_t output, int64_t step) const {
    const Taps own = taps[output];
    bool same = own.count == taps[output - 1].count && own.first == taps[output - 1].first + step;
    for (int64_t tap = 0; same && tap < own.count; ++tap) {
      same = weight(output, tap) == weight(output - 1, tap);
    }
    return same;
  }

  int64_t most_taps() const {
    int64_t most = 0;
    for (const Taps& entry : taps) {
      most = std::max(most, entry.count);
    }
    return most;
  }
};

enum class Combine : uint8_t {
  copy,     ///< No output has more than one tap. Any type that is not packed keeps its bits.
  maximum,  ///< NaN wins.
  sum,      ///< Weighted. An integer result is rounded to even, and saturates.
};

struct SeparableFilter {
  Combine combine = Combine::copy;

  /// One for each axis of the tensor.
  std::vector<AxisFilter> axes;

  /// What an output holds if it has no taps on some axis.
  double fill = 0;
};

}  // namespace stridewise
