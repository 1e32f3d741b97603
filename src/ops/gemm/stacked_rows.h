// Lets neighbouring rows of outputs share their loads, which is what limits a kernel that has one
// filter: nearly every vector that it loads straddles two cache lines.
//
// Under a window that is 3 high, a stack of 4 rows reads 6 rows of input where 4 rows alone read
// 12:
//
//     input row   0     1     2     3     4     5
//     read by     0     0 1   0 1 2 1 2 3 2 3   3

#pragma once

#include <cstdint>
#include <vector>

#include "kernels/gemm/float64.h"

namespace stridewise {

/// Merges the depths of a stack's rows. Each row keeps its order, and so its sums keep their bits.
class StackedRows {
 public:
  StackedRows() = default;

  /// Each row's input lies `row_step` after that of the one before.
  StackedRows(const std::vector<int64_t>& depth_offsets, int64_t row_step);

  bool saves_loads() const { return saves_loads_; }

  kernels::StackedDepth depth() const {
    return {offsets_.data(), readers_.data(), std::ssize(offsets_)};
  }

 private:
  std::vector<int64_t> offsets_;
  std::vector<uint8_t> readers_;
  bool saves_loads_ = false;
};

}  // namespace stridewise
