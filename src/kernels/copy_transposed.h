// Movers for boxes whose first loop is contiguous in the destination and whose second is contiguous
// in the source. Part of copy.cc.

#pragma once

#include "kernels/copy_rows.h"

namespace stridewise::kernels {
namespace {

/// A vector whose 16-byte blocks come from addresses `stride` apart. Loads that insert a block are
/// nearly free, where shuffles across blocks are not.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const std::byte* source, int64_t stride) {
  if constexpr (bytes_of<D> == block_bytes) {
    return load_bytes(d, source);
  } else {
    const hn::Half<D> half;
    constexpr int64_t blocks_per_half = bytes_of<D> / block_bytes / 2;
    return hn::Combine(d, load_blocks(half, source + blocks_per_half * stride, stride),
                       load_blocks(half, source, stride));
  }
}

/// Turns one block from each of a vector's worth of source rows into whole vectors.
template <class D>
HWY_INLINE void transpose_tile(D d, const std::byte* source, int64_t source_stride,
                               std::byte* destination, int64_t destination_stride) {
  constexpr int side = block_bytes / sizeof(hn::TFromD<D>);
  hn::Vec<D> rows[side];
  unroll<side>([&](int row) STRIDEWISE_INLINE {
    rows[row] = load_blocks(d, source + row * source_stride, side * source_stride);
  });

  // Each perfect shuffle moves one bit of the row number into the lane number.
  unroll<__builtin_ctz(side)>([&](int /*round*/) STRIDEWISE_INLINE {
    hn::Vec<D> mixed[side];
    unroll<side / 2>([&](int row) STRIDEWISE_INLINE {
      mixed[2 * row] = hn::InterleaveLower(d, rows[row], rows[row + side / 2]);
      mixed[2 * row + 1] = hn::InterleaveUpper(d, rows[row], rows[row + side / 2]);
    });
    unroll<side>([&](int row) STRIDEWISE_INLINE { rows[row] = mixed[row]; });
  });

  // A transposition writes more rows at once than the hardware's prefetchers can follow.
  unroll<side>([&](int row) STRIDEWISE_INLINE {
    __builtin_prefetch(destination + row * destination_stride + 128, 1);
    store_bytes(rows[row], d, destination + row * destination_stride);
  });
}

/// Both loops must be at least a block long.
template <class D>
void move_transposed(const Box& box, const std::byte* source, std::byte* destination) {
  const Loop across = box.loops[0];
  const Loop down = box.loops[1];
  if constexpr (bytes_of < D >> block_bytes) {
    if (across.count < lanes_of<D>) {
      move_transposed<hn::Half<D>>(box, source, destination);
      return;
    }
  }

  constexpr int64_t element = sizeof(hn::TFromD<D>);
  run_loops<2>(box, source, destination, [&](const std::byte* from, std::byte* to) {
    cover(across.count, lanes_of<D>, [&](int64_t column) STRIDEWISE_INLINE {
      cover(down.count, block_bytes / element, [&](int64_t row) STRIDEWISE_INLINE {
        if (row * element % 64 == 0) {
          unroll<lanes_of<D>>([&](int next) STRIDEWISE_INLINE {
            __builtin_prefetch(
                from + (column + lanes_of<D> + next) * across.source_stride + row * element, 0, 2);
          });
        }
        transpose_tile(D(), from + column * across.source_stride + row * element,
                       across.source_stride, to + row * down.destination_stride + column * element,
                       down.destination_stride);
      });
    });
  });
}

// Three channels are too few for a tile, and too common to leave to a scalar loop.

/// Pixels of three elements into three planes. The first loop must be at least a block long.
template <class T>
void split_triples(const Box& box, const std::byte* source, std::byte* destination) {
  const hn::Full128<T> d;
  const int64_t bytes = box.loops[0].count * sizeof(T);
  const int64_t plane = box.loops[1].destination_stride;
  run_loops<2>(box, source, destination, [&](const std::byte* from, std::byte* to) {
    cover(bytes, block_bytes, [&](int64_t start) {
      hn::Vec<decltype(d)> planes[3];
      hn::LoadInterleaved3(d, reinterpret_cast<const T*>(from + 3 * start), planes[0], planes[1],
                           planes[2]);
      unroll<3>([&](int index) { store_bytes(planes[index], d, to + index * plane + start); });
    });
  });
}

/// Three planes into pixels. The second loop must be at least a block long.
template <class T>
void join_triples(const Box& box, const std::byte* source, std::byte* destination) {
  const hn::Full128<T> d;
  const int64_t bytes = box.loops[1].count * sizeof(T);
  const int64_t plane = box.loops[0].source_stride;
  run_loops<2>(box, source, destination, [&](const std::byte* from, std::byte* to) {
    cover(bytes, block_bytes, [&](int64_t start) {
      hn::StoreInterleaved3(load_bytes(d, from + start), load_bytes(d, from + plane + start),
                            load_bytes(d, from + 2 * plane + start), d,
                            reinterpret_cast<T*>(to + 3 * start));
    });
  });
}

}  // namespace
}  // namespace stridewise::kernels
