#include "ops/gemm/stacked_rows.h"

#include <algorithm>
#include <array>

namespace stridewise {

StackedRows::StackedRows(const std::vector<int64_t>& depth_offsets, int64_t row_step) {
  constexpr int height = kernels::StackedDepth::height;
  constexpr int64_t finished = INT64_MAX;
  std::array<size_t, height> taken = {};
  const auto next_of = [&](int row) {
    return taken[row] < depth_offsets.size() ? depth_offsets[taken[row]] + row * row_step
                                             : finished;
  };

  while (true) {
    int64_t offset = finished;
    for (int row = 0; row < height; ++row) {
      offset = std::min(offset, next_of(row));
    }
    if (offset == finished) {
      break;
    }

    offsets_.push_back(offset);
    readers_.push_back(0);
    for (int row = 0; row < height; ++row) {
      if (next_of(row) == offset) {
        readers_.back() |= 1 << row;
        ++taken[row];
      }
    }
  }

  // Asking who reads each load takes time too, so a quarter of them must go.
  saves_loads_ = 4 * offsets_.size() < 3 * depth_offsets.size() * height;
}

}  // namespace stridewise
