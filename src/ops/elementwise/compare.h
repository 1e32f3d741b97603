// Comparisons of tensors in their own type, straight to bool. A `MapPlan` serves all other cases.

#pragma once

#include <optional>

#include "kernels/select/compare.h"
#include "ops/elementwise/binary.h"

namespace stridewise {

class ComparisonPlan {
 public:
  /// Nothing unless the function is a comparison, and the type and the strides suit a kernel.
  static std::optional<ComparisonPlan> find(Binary function, const TensorSpec& x,
                                            const TensorSpec& y, const TensorSpec& out);

  /// The output overlaps no input.
  void run(const Operands& operands) const;

 private:
  ComparisonPlan(kernels::ComparisonKernel kernel, const TileWalk& walk, bool swaps)
      : kernel_(kernel), walk_(walk), swaps_(swaps) {}

  kernels::ComparisonKernel kernel_;
  TileWalk walk_;
  bool swaps_;  // x > y is y < x.
};

}  // namespace stridewise
