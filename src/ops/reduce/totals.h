// Reduces some axes of a tensor to a total for each index of the others. Reductions, softmax and
// the normalisations are all one or two of these, followed by a map.
//
// Floating-point totals are float64, so a long sum loses nothing that float32 could show. Where
// there are too few totals to keep threads busy, the terms are cut into parts, by a rule that
// ignores the thread count.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/reduce/reduce.h"
#include "ops/elementwise/elements.h"
#include "ops/elementwise/walk.h"
#include "ops/reduce/axis_set.h"
#include "ops/tensor_spec.h"

namespace stridewise {

using kernels::Reducer;

/// The sum of two scratch sizes, rounded up to whole cache lines. Throws if it overflows.
int64_t add_scratch(int64_t first, int64_t second);

/// The type that totals of these elements have, unless float64 is asked for.
DType total_type(DType dtype);

class TotalsPlan {
 public:
  TotalsPlan(Reducer reducer, const TensorSpec& x, AxisSet axes, DType total);

  /// How the totals lie at the start of the scratch memory. They have the rank of `x`, and their
  /// strides depend only on `x` and the axes.
  const TensorSpec& totals() const { return totals_; }
  int64_t total_count() const { return outputs_.size(); }
  int64_t terms_per_total() const { return terms_.size(); }
  int64_t scratch_bytes() const { return scratch_bytes_; }

  /// `centres` lie as the totals do, and are zero if left out.
  void run(Place x, std::byte* scratch, const double* centres = nullptr) const;

 private:
  struct Centres;

  template <class T>
  void run_as(Place x, T* totals, const double* centres) const;

  template <class T>
  void reduce_tile(Place x, int64_t outputs, int64_t terms, const Centres& centres,
                   T* totals) const;

  void reduce_with_kernel(Place x, int64_t outputs, int64_t terms, const float* centres,
                          double* totals) const;
  void reduce_doubles(Place x, int64_t outputs, int64_t terms, double* totals) const;

  Reducer reducer_;
  DType dtype_;
  TensorSpec totals_;
  TileWalk outputs_;  ///< Over x and the totals.
  TileWalk terms_;    ///< Over x.
  bool runs_across_;  ///< Whether a vector's lanes are outputs rather than terms.
  bool uses_kernel_;
  bool sums_bytes_ = false;
  RowConverter converter_;
  kernels::ReduceKernel kernel_;
  int64_t parts_ = 1;
  int64_t scratch_bytes_;
};

/// The mean and the variance, in two passes, which a large mean does not disturb.
class MomentsPlan {
 public:
  MomentsPlan(const TensorSpec& x, AxisSet axes);

  /// Of both results.
  const TensorSpec& spec() const { return sums_.totals(); }
  int64_t scratch_bytes() const {
    return add_scratch(sums_.scratch_bytes(), sums_.scratch_bytes());
  }

  struct Results {
    double* means;
    double* variances;
  };

  /// The results lie in `scratch`.
  Results run(Place x, std::byte* scratch) const;

 private:
  TotalsPlan sums_;
  TotalsPlan squares_;
};

}  // namespace stridewise
