#include "kernels/gemm/vector_product.h"

#include "kernels/simd/float_vectors.h"

namespace stridewise::kernels {
namespace {

// No hardware prefetcher could guess which rows come next. This much ahead hides memory's latency.
constexpr int64_t floats_ahead = 1024;

// Main memory serves several streams faster than one.
constexpr int rows_together = 4;

// Adds `Rows` rows from `first` on, in order.
template <int Rows>
HWY_INLINE void add_together(const ScaledRow* rows, int64_t first, int64_t count, int64_t length,
                             float* sums) {
  const int64_t rows_ahead = HWY_MAX(floats_ahead / length, Rows);
  const float* values[Rows];
  const float* upcoming[Rows];
  Floats factors[Rows];
  unroll<Rows>([&](int row) STRIDEWISE_INLINE {
    values[row] = rows[first + row].row;
    upcoming[row] = rows[HWY_MIN(first + row + rows_ahead, count - 1)].row;
    factors[row] = splat(rows[first + row].factor);
  });

  for_each_vector(length, [&](auto place) STRIDEWISE_INLINE {
    Floats sum = place.load(floats, sums);
    unroll<Rows>([&](int row) STRIDEWISE_INLINE {
      __builtin_prefetch(upcoming[row] + place.start);
      sum = hn::MulAdd(place.load(floats, values[row]), factors[row], sum);
    });
    place.store(sum, floats, sums);
  });
}

void add_rows(const ScaledRow* rows, int64_t count, int64_t length, float* sums) {
  int64_t first = 0;
  for (; first + rows_together <= count; first += rows_together) {
    add_together<rows_together>(rows, first, count, length, sums);
  }
  for (; first < count; ++first) {
    add_together<1>(rows, first, count, length, sums);
  }
}

}  // namespace

template <>
const VectorProductKernels& VectorProductKernels::compiled_for<this_isa>() {
  static constexpr VectorProductKernels table = {.add_rows = kernels::add_rows};
  return table;
}

}  // namespace stridewise::kernels
