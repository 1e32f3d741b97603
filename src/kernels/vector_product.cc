#include "kernels/vector_product.h"

#include "kernels/float_vectors.h"

namespace stridewise::kernels {
namespace {

// Each row is a stream from memory, and several at once hide its latency.
constexpr int streams = 8;

// `upcoming` are the rows that come next, which no hardware prefetcher could guess.
template <int Rows>
HWY_INLINE void add_together(const ScaledRow* rows, const ScaledRow* upcoming, int64_t length,
                             float* sums) {
  const float* starts[Rows];
  Floats factors[Rows];
  unroll<Rows>([&](int row) STRIDEWISE_INLINE {
    starts[row] = rows[row].row;
    factors[row] = splat(rows[row].factor);
  });

  for_each_vector(length, [&](auto place) STRIDEWISE_INLINE {
    Floats sum = place.load(floats, sums);
    unroll<Rows>([&](int row) STRIDEWISE_INLINE {
      __builtin_prefetch(upcoming[row].row + place.start, 0, 2);
      sum = hn::MulAdd(place.load(floats, starts[row]), factors[row], sum);
    });
    place.store(sum, floats, sums);
  });
}

void add_rows(const ScaledRow* rows, int64_t count, int64_t length, float* sums) {
  int64_t done = 0;
  for (; done + streams <= count; done += streams) {
    const int64_t next = done + 2 * streams <= count ? done + streams : count - streams;
    add_together<streams>(rows + done, rows + next, length, sums);
  }
  for (; done < count; ++done) {
    add_together<1>(rows + done, rows + done, length, sums);
  }
}

}  // namespace

template <>
const VectorProductKernels& VectorProductKernels::compiled_for<this_isa>() {
  static constexpr VectorProductKernels table = {.add_rows = kernels::add_rows};
  return table;
}

}  // namespace stridewise::kernels
