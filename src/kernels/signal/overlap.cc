#include "kernels/signal/overlap.h"

#include "kernels/simd/float_vectors.h"

namespace stridewise::kernels {
namespace {

static_assert(float_lanes <= OverlappingWindows::slack);

constexpr int64_t cells_at_once = 64;

// The vector that lies `offset` floats into each of `count` cells. Each has a whole vector of sums
// to itself, since a load that overlapped an earlier store would have to wait for it.
HWY_INLINE void add_to_cells(const OverlappingWindows& all, int64_t first_cell, int64_t count,
                             int64_t offset, float* result) {
  Floats sums[cells_at_once];
  for (int64_t cell = 0; cell < count; ++cell) {
    sums[cell] = hn::LoadU(floats, all.bias + offset);
  }

  int64_t window = first_cell;  // Whose floats from `start` on fall in the first cell.
  for (int64_t start = offset; start < all.window_floats; start += all.cell_floats, --window) {
    const auto exists = hn::FirstN(floats, HWY_MIN(all.window_floats - start, float_lanes));
    const int64_t end = HWY_MIN(count, all.windows - window);
    for (int64_t row = 0; row < all.rows; ++row) {
      const float* const terms = all.first + row * all.row_stride + start;
      for (int64_t cell = HWY_MAX(-window, 0); cell < end; ++cell) {
        const Floats term = hn::LoadU(floats, terms + (window + cell) * all.window_stride);
        sums[cell] = hn::Add(sums[cell], hn::IfThenElseZero(exists, term));
      }
    }
  }

  for (int64_t cell = 0; cell < count; ++cell) {
    hn::StoreU(sums[cell], floats, result + cell * all.cell_floats + offset);
  }
}

// A cell's last vector spills into the next cell, so it goes first and is then overwritten.
void add_windows(const OverlappingWindows& given) {
  const OverlappingWindows all = given;
  for (int64_t done = 0; done < all.cells; done += cells_at_once) {
    for (int64_t vector = (all.cell_floats - 1) / float_lanes; vector >= 0; --vector) {
      add_to_cells(all, all.first_cell + done, HWY_MIN(cells_at_once, all.cells - done),
                   vector * float_lanes, all.result + done * all.cell_floats);
    }
  }
}

}  // namespace

template <>
const OverlapKernels& OverlapKernels::compiled_for<this_isa>() {
  static constexpr OverlapKernels table = {kernels::add_windows};
  return table;
}

}  // namespace stridewise::kernels
