#include "kernels/vector_product.h"

#include "kernels/float_vectors.h"

namespace stridewise::kernels {
namespace {

// No hardware prefetcher could guess which rows come next. This much ahead hides memory's latency.
constexpr int64_t floats_ahead = 1024;

void add_rows(const ScaledRow* rows, int64_t count, int64_t length, float* sums) {
  const int64_t rows_ahead = HWY_MAX(floats_ahead / length, 1);
  for (int64_t index = 0; index < count; ++index) {
    const float* const row = rows[index].row;
    const float* const upcoming = rows[HWY_MIN(index + rows_ahead, count - 1)].row;
    const Floats factor = splat(rows[index].factor);

    for_each_vector(length, [&](auto place) STRIDEWISE_INLINE {
      __builtin_prefetch(upcoming + place.start);
      place.store(hn::MulAdd(place.load(floats, row), factor, place.load(floats, sums)), floats,
                  sums);
    });
  }
}

}  // namespace

template <>
const VectorProductKernels& VectorProductKernels::compiled_for<this_isa>() {
  static constexpr VectorProductKernels table = {.add_rows = kernels::add_rows};
  return table;
}

}  // namespace stridewise::kernels
