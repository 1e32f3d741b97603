// Reductions of float32 to float64 totals, and the row operators that are built on them.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// Squares and exponentials are those of an element's difference from a centre. NaN always spreads.
enum class Reducer : uint8_t {
  sum,
  sum_of_magnitudes,
  sum_of_squares,
  sum_of_exponentials,
  product,
  maximum,
  minimum,
};

inline constexpr int reducer_count = static_cast<int>(Reducer::minimum) + 1;

/// Some terms to bring into each of several totals.
struct ReducePatch {
  const float* data;
  int64_t outputs;
  int64_t terms;
  int64_t stride;  ///< Of whichever of the two is not contiguous.

  /// One of each per output, with room for a multiple of 16.
  const float* centres;
  double* totals;
};

struct ReduceKernel {
  void (*along)(const ReducePatch& patch);   ///< An output's terms are contiguous.
  void (*across)(const ReducePatch& patch);  ///< The outputs are.
};

/// 8-bit terms for contiguous outputs, of which there are enough for any vector of int16.
struct BytePatch {
  static constexpr int64_t fewest_outputs = 32;
  static constexpr int64_t most_outputs = 256;
  static constexpr int64_t most_terms = 256;  ///< Their sum fits 16 bits.

  const std::byte* data;
  bool is_signed;
  int64_t outputs;
  int64_t terms;
  int64_t stride;
  double* totals;
};

/// Evenly spaced rows of an operand.
template <class T>
struct SpacedRows {
  T* first;
  int64_t stride;
};

inline constexpr int64_t max_standardized_rows = 8;

struct StandardizedRows {
  SpacedRows<const float> x;
  SpacedRows<const float> scale;
  SpacedRows<const float> bias;  ///< Null with a stride of 0 if there is none.
  SpacedRows<float> out;
  int64_t rows;
  int64_t length;
  double epsilon;
  bool centres = true;  ///< Otherwise the mean is taken to be 0.

  // These receive each row's mean and reciprocal deviation.
  float* means;
  float* factors;
};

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

struct ReduceKernels {
  template <Isa>
  static const ReduceKernels& compiled_for();

  ReduceKernel reducers[reducer_count];
  void (*sum_bytes_across)(const BytePatch& patch);

  void (*softmax)(const SoftmaxRows& rows);
  void (*log_softmax)(const SoftmaxRows& rows);
  void (*softmax_across)(const SoftmaxColumns& columns);

  /// Turns each row of `scores * scale + mask` into a softmax that is not yet divided by its total.
  /// Weights below 2^-126 become 0, and so do all if every score is minus infinity.
  void (*weigh)(const WeighedRows& rows);

  /// The same down the columns, for keys that come a few at a time.
  void (*weigh_columns)(const WeighedColumns& columns);

  /// Brings each row to mean 0 and variance 1, then scales and shifts it.
  void (*standardize)(const StandardizedRows& rows);
};

}  // namespace stridewise::kernels
