// Reductions of floats to float64 totals, and the standardising of rows that is built on them.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"
#include "kernels/reduce/spaced_rows.h"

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

  /// Brings a row of float64 into a total. It is null where terms have a centre.
  double (*along_doubles)(const double* terms, int64_t count, double total);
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

/// Terms for contiguous outputs, few enough to add up in float32.
struct SumPatch {
  static constexpr int64_t most_terms = 1024;

  const float* data;
  int64_t outputs;
  int64_t terms;
  int64_t stride;
  float* sums;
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

struct ReduceKernels {
  template <Isa>
  static const ReduceKernels& compiled_for();

  ReduceKernel reducers[reducer_count];
  void (*sum_bytes_across)(const BytePatch& patch);

  /// An output gets the same bits wherever it lies in the patch.
  void (*sum_floats_across)(const SumPatch& patch);

  /// Brings each row to mean 0 and variance 1, then scales and shifts it.
  void (*standardize)(const StandardizedRows& rows);
};

}  // namespace stridewise::kernels
