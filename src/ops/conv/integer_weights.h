// Quantised weights as the integer kernels read them, with the zero points worked into the bias.
//
// With `x` and `w` in the kernel's types, and their zero points moved to match,
//
//     sum (x - x0)(w - w0)  =  sum x w  -  w0 sum x  -  x0 sum (w - w0).
//
// The last term is a constant and joins the bias. The middle one is zero for int16 weights, which
// are stored less their zero point, and for symmetric ones.
//
// A requantised filter whose bias could make a sum overflow gets it after scaling instead.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/gemm/integer.h"
#include "ops/conv/problem.h"
#include "ops/conv/tiling/schedule.h"
#include "ops/conv/weights.h"
#include "ops/gemm/integer_multiply.h"
#include "ops/gemm/integer_panels.h"

namespace stridewise {

/// Whether every filter's zero point is the middle of its type, so that int8 holds `w - w0`.
bool is_symmetric(const ConvWeights& weights);

/// Whether they are symmetric, and their range `is_small`.
bool are_small(const ConvWeights& weights);

/// The input's, once that is uint8.
int32_t unsigned_zero_point(const ConvProblem& problem);

/// Whether they are symmetric, and their range `suits_short_sums`.
bool suit_short_sums(const ConvProblem& problem, const ConvWeights& weights);

/// The kernels with or without dot products, or null if this machine cannot run them.
const kernels::IntegerKernelSet* integer_kernels(const ConvProblem& problem, bool dot_products);

/// The panels of a kernel whose lanes are filters.
WordFormat dense_format(const ConvProblem& problem);

/// What that kernel takes for one group's `filters`, at `lines` pixels. It includes fetching the
/// weights and storing plain sums.
double dense_cycles(const Rates& rates, const WordFormat& format, int64_t lines, int64_t filters,
                    int64_t steps);

CacheBudget integer_cache_budget(const Machine& machine);

/// What each call spends on getting filters of this many values and bytes ready: packing them if it
/// is the only one, or fetching them from memory if other layers have had their turn.
double readying_cycles(const Rates& rates, const ConvWeights& source, int64_t values,
                       int64_t value_bytes);

/// The packed words, which plans share, and the lists that depend on one plan's input and output.
class IntegerWeights {
 public:
  IntegerWeights(const ConvWeights& source, const WordFormat& format, int32_t input_zero_point,
                 const Epilogue& epilogue);

  IntegerWeights(const IntegerWeights&) = delete;
  IntegerWeights& operator=(const IntegerWeights&) = delete;

  /// The one that starts at `filter`.
  WordPanel panel(int64_t group, int64_t filter) const;

  /// A panel one granule wide that gives `sum x`, or null if that is not needed.
  const std::byte* ones() const { return ones_.empty() ? nullptr : ones_.data(); }

  /// A panel's worth, for a kernel that should add no bias.
  const int32_t* zeros() const { return zeros_.data(); }

 private:
  std::shared_ptr<const PackedWords> words_;
  kernels::IntegerEpilogue epilogue_;  // Of the first panel.
  std::vector<int32_t> bias_;
  std::vector<int32_t> zero_points_;
  std::vector<float> scales_;
  std::vector<float> offsets_;
  std::vector<std::byte> ones_;
  std::vector<int32_t> zeros_;
};

}  // namespace stridewise
