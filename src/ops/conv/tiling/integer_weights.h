// Quantised weights as the integer kernels read them, with the zero points folded away.
//
// With codes `x` and `w` in the kernel's types, and their zero points moved to match,
//
//     sum (x - x0)(w - w0)  =  sum x w  -  w0 sum x  -  x0 sum (w - w0).
//
// The last term is a constant and joins the bias. The middle one is zero for int16 weights, which
// are stored less their zero point, and for symmetric ones.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/gemm/integer.h"
#include "ops/conv/problem.h"
#include "ops/conv/weights.h"
#include "ops/gemm/integer_panels.h"
#include "runtime/memory.h"

namespace stridewise {

/// Whether every filter's zero point is the middle of its type, so that int8 holds `w - w0`.
bool is_symmetric(const ConvWeights& weights);

/// Whether they are symmetric, and suit `IntegerConvKernels::small`. Quantisers that aim at
/// processors without dot products make such weights, under the name of "reduced range".
bool are_small(const ConvWeights& weights);

/// The kernels with or without dot products, or null if this processor cannot run them.
const kernels::IntegerKernelSet* integer_kernels(const ConvProblem& problem, bool dot_products);

/// Each group's filters are cut into panels of `width`, stored as `[word][filter]`.
struct IntegerFormat {
  DType dtype = DType::int8;  ///< Or int16.
  int32_t input_zero_point = 0;

  int64_t groups = 1;
  int64_t width = 1;
  int64_t granule = 1;           ///< Zeros round the last panel up to this.
  bool shuffles_blocks = false;  ///< Whether filters go in the order of `across_channels`.

  /// Turns a filter's `[channel][tap]` values, less the zero point, into those that are stored.
  void (*transform)(std::span<const int16_t> taps, std::span<int16_t> values) = nullptr;

  /// Where each value goes among the elements of the filter's words. The others are zero.
  std::vector<int64_t> places = {};
  int64_t words = 0;

  bool operator==(const IntegerFormat&) const = default;
};

/// The panels of a kernel whose lanes are filters.
IntegerFormat dense_format(const ConvProblem& problem);

/// What that kernel takes for one group's `filters`, at `lines` pixels. It includes fetching the
/// weights and storing plain sums.
double dense_cycles(const IntegerFormat& format, int64_t lines, int64_t filters, int64_t steps);

class IntegerWeights {
 public:
  using Format = IntegerFormat;

  IntegerWeights(const ConvWeights& source, const IntegerFormat& format);

  /// What packing a filter of this many values takes from each call.
  static double cycles_per_call(const ConvWeights& source, int64_t values);

  // For the panel that starts at `filter`.

  const std::byte* weights(int64_t group, int64_t filter) const {
    return weights_.data() + index(group, filter) * words_ * integer_word_bytes;
  }

  const int32_t* bias(int64_t group, int64_t filter) const { return &bias_[index(group, filter)]; }

  const int32_t* zero_points(int64_t group, int64_t filter) const {
    return &zero_points_[index(group, filter)];
  }

  kernels::IntegerEpilogue epilogue(const ConvEpilogue& rule, int64_t group, int64_t filter) const {
    return {scales_.empty() ? nullptr : &scales_[index(group, filter)], rule.zero_point,
            rule.lowest_code, rule.highest_code};
  }

  /// A panel one granule wide that gives `sum x`, or null if that is not needed.
  const std::byte* ones() const { return ones_.data(); }

  /// A panel's worth, for a kernel that should add no bias.
  const int32_t* zeros() const { return zeros_.data(); }

 private:
  int64_t index(int64_t group, int64_t filter) const { return group * padded_filters_ + filter; }

  /// Where filter `number`, counted over all groups, has its bias.
  int64_t entry_of(int64_t number, const IntegerFormat& format) const;

  template <class Element>
  struct Stages;

  template <class Element>
  void pack(const ConvWeights& source, const IntegerFormat& format);

  template <class Element>
  void pack_filter(const ConvWeights& source, const IntegerFormat& format, int64_t number,
                   const std::byte* codes, Stages<Element>& stages);

  int64_t words_;
  int64_t group_filters_;
  int64_t padded_filters_;
  Buffer weights_;
  Buffer ones_;
  std::vector<int32_t> bias_;
  std::vector<int32_t> zero_points_;
  std::vector<float> scales_;
  std::vector<int32_t> zeros_;
};

}  // namespace stridewise
