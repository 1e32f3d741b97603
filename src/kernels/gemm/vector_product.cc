#include "kernels/gemm/vector_product.h"

#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

// No hardware prefetcher could guess which rows come next. This much ahead hides memory's latency.
constexpr int64_t floats_ahead = 256;

// Main memory serves several streams that lie far apart faster than one.
constexpr int rows_together = 4;

// Only unaligned loads use the result.
HWY_INLINE const float* as_floats(const std::byte* bytes) {
  return reinterpret_cast<const float*>(bytes);
}

// Adds `Streams` parts of the list side by side, which have `count` rows each.
template <int Streams>
HWY_INLINE void add_streams(const ScaledRow* rows, int64_t count, int64_t length, float* sums) {
  const int64_t rows_ahead = (floats_ahead + length - 1) / length;
  for (int64_t index = 0; index < count; ++index) {
    const float* values[Streams];
    const float* upcoming[Streams];
    Floats factors[Streams];
    unroll<Streams>([&](int stream) STRIDEWISE_INLINE {
      const ScaledRow* const own = rows + stream * count;
      values[stream] = as_floats(own[index].row);
      upcoming[stream] = as_floats(own[HWY_MIN(index + rows_ahead, count - 1)].row);
      factors[stream] = splat(own[index].factor);
    });

    for_each_vector(length, [&](auto place) STRIDEWISE_INLINE {
      Floats sum = place.load(floats, sums);
      unroll<Streams>([&](int stream) STRIDEWISE_INLINE {
        __builtin_prefetch(upcoming[stream] + place.start);
        sum = hn::MulAdd(place.load(floats, values[stream]), factors[stream], sum);
      });
      place.store(sum, floats, sums);
    });
  }
}

void add_rows(const ScaledRow* rows, int64_t count, int64_t length, float* sums) {
  const int64_t rest = count % rows_together;
  add_streams<rows_together>(rows, count / rows_together, length, sums);
  add_streams<1>(rows + count - rest, rest, length, sums);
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
