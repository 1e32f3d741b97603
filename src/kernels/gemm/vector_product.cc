#include "kernels/gemm/vector_product.h"

#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

// No hardware prefetcher could guess which rows come next. This much ahead hides memory's latency.
constexpr int64_t floats_ahead = 1024;

// Main memory serves several streams faster than one.
constexpr int rows_together = 4;

// Only unaligned loads use the result.
HWY_INLINE const float* as_floats(const std::byte* bytes) {
  return reinterpret_cast<const float*>(bytes);
}

// Adds `Rows` rows from `first` on, in order.
template <int Rows>
HWY_INLINE void add_together(const ScaledRow* rows, int64_t first, int64_t count, int64_t length,
                             float* sums) {
  const int64_t rows_ahead = HWY_MAX(floats_ahead / length, Rows);
  const float* values[Rows];
  const float* upcoming[Rows];
  Floats factors[Rows];
  unroll<Rows>([&](int row) STRIDEWISE_INLINE {
    values[row] = as_floats(rows[first + row].row);
    upcoming[row] = as_floats(rows[HWY_MIN(first + row + rows_ahead, count - 1)].row);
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

// Each row has two chains of additions, to hide their latency.
template <int Rows>
HWY_INLINE void dot_together(const std::byte* rows, int64_t stride, const float* vector,
                             int64_t depth, float* sums) {
  Floats even[Rows];
  Floats odd[Rows];
  repeat<Rows>([&](int row) STRIDEWISE_INLINE { even[row] = odd[row] = splat(0); });
  const auto add = [&](Floats(&chain)[Rows], auto place) STRIDEWISE_INLINE {
    const Floats factor = place.load(floats, vector);
    repeat<Rows>([&](int row) STRIDEWISE_INLINE {
      chain[row] =
          hn::MulAdd(place.load(floats, as_floats(rows + row * stride)), factor, chain[row]);
    });
  };

  int64_t start = 0;
  for (; start + 2 * float_lanes <= depth; start += 2 * float_lanes) {
    add(even, WholeVector{start});
    add(odd, WholeVector{start + float_lanes});
  }
  if (start + float_lanes <= depth) {
    add(even, WholeVector{start});
    start += float_lanes;
  }
  if (start < depth) {
    add(odd, PartialVector{start, depth - start});
  }
  repeat<Rows>([&](int row) STRIDEWISE_INLINE {
    sums[row] = hn::GetLane(hn::SumOfLanes(floats, hn::Add(even[row], odd[row])));
  });
}

void dot_rows(const std::byte* rows, int64_t stride, int64_t count, const std::byte* vector,
              int64_t depth, float* sums) {
  int64_t first = 0;
  for (; first + rows_together <= count; first += rows_together) {
    dot_together<rows_together>(rows + first * stride, stride, as_floats(vector), depth,
                                sums + first);
  }
  for (; first < count; ++first) {
    dot_together<1>(rows + first * stride, stride, as_floats(vector), depth, sums + first);
  }
}

void across_matrices(const InterleavedMatrices& matrices) {
  const InterleavedMatrices all = matrices;  // A store could change the original.
  for (int64_t row = 0; row < all.rows; ++row) {
    for (int64_t column = 0; column < all.columns; ++column) {
      const float* const a = all.a + row * all.depth * all.pitch;
      const float* const b = all.b + column * all.pitch;
      for_each_vector(all.count, [&](auto place) STRIDEWISE_INLINE {
        Floats sum = splat(0);
        for (int64_t step = 0; step < all.depth; ++step) {
          sum = hn::MulAdd(place.load(floats, a + step * all.pitch),
                           place.load(floats, b + step * all.columns * all.pitch), sum);
        }
        place.store(sum, floats, all.out + (row * all.columns + column) * all.pitch);
      });
    }
  }
}

}  // namespace

template <>
const VectorProductKernels& VectorProductKernels::compiled_for<this_isa>() {
  static constexpr VectorProductKernels table = {.add_rows = kernels::add_rows,
                                                 .dot_rows = kernels::dot_rows,
                                                 .across_matrices = kernels::across_matrices};
  return table;
}

}  // namespace stridewise::kernels
