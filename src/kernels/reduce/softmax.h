// Softmax of float32, on its own and as the weights of attention.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"
#include "kernels/reduce/spaced_rows.h"

namespace stridewise::kernels {

struct SoftmaxRows {
  static constexpr int64_t most_rows = 16;

  SpacedRows<const float> x;
  SpacedRows<float> out;
  int64_t rows;
  int64_t length;
};

/// Each column is one softmax. They are short, so that their sums can be float32.
struct SoftmaxColumns {
  static constexpr int64_t most_rows = 32;

  SpacedRows<const float> x;
  SpacedRows<float> out;
  int64_t rows;
  int64_t columns;
};

struct WeighedRows {
  SpacedRows<float> scores;
  SpacedRows<const float> mask;  ///< Null with a stride of 0 if there is none.
  int64_t rows;
  int64_t length;
  float scale;
  float* totals;
};

/// Some keys' share of a softmax for each column. Every array has rows of `width`, in whole
/// vectors.
struct WeighedColumns {
  float* scores;      ///< A row for each key.
  const float* mask;  ///< Null, or one number for each key.
  int64_t keys;
  int64_t width;
  float scale;

  // What the earlier keys have left. A higher peak scales it all down.
  float* peaks;
  float* totals;
  float* sums;
  int64_t sum_rows;
};

struct SoftmaxKernels {
  template <Isa>
  static const SoftmaxKernels& compiled_for();

  void (*softmax)(const SoftmaxRows& rows);
  void (*log_softmax)(const SoftmaxRows& rows);
  void (*softmax_across)(const SoftmaxColumns& columns);

  /// Turns each row of `scores * scale + mask` into a softmax that is not yet divided by its total.
  /// Weights below 2^-126 become 0, and so do all if every score is minus infinity.
  void (*weigh)(const WeighedRows& rows);

  /// The same down the columns, for keys that come a few at a time.
  void (*weigh_columns)(const WeighedColumns& columns);
};

}  // namespace stridewise::kernels
