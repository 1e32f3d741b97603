// Parts of a tensor whose number depends on data. Without an axis, a tensor is taken as one list.

#pragma once

#include <optional>

#include "stridewise/tensor.h"

namespace stridewise {

/// The slabs along the axis whose entry in `condition` is true. That may be shorter than the axis.
Tensor compress(const View& x, const View& condition, std::optional<int64_t> axis);

struct DistinctSlabs {
  Tensor slabs;
  Tensor firsts;   ///< Where each of them first occurs.
  Tensor numbers;  ///< For each slab of the input, which of them it is.
  Tensor counts;
};

/// In ascending order, or else in that of their first occurrence. All NaNs are one, and come last.
DistinctSlabs find_distinct(const View& x, std::optional<int64_t> axis, bool is_sorted);

}  // namespace stridewise
