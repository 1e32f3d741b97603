// Movers for boxes whose first loop is contiguous in the destination and whose second is contiguous
// in the source. Part of copy.cc.

#pragma once

#include "kernels/copy/rows.h"
#include "kernels/copy/squares.h"
#include "kernels/simd/tiles.h"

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
/// Of these it stores every `Step`th, from the `First` on.
template <int Step = 1, int First = 0, class D>
HWY_INLINE void transpose_tile(D d, const std::byte* source, int64_t source_stride,
                               std::byte* destination, int64_t destination_stride) {
  constexpr int side = block_bytes / sizeof(hn::TFromD<D>);
  hn::Vec<D> rows[side];
  unroll<side>([&](int row) STRIDEWISE_INLINE {
    rows[row] = load_blocks(d, source, side * source_stride);
    source = pinned(source + source_stride);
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

  unroll<side / Step>([&](int row) STRIDEWISE_INLINE {
    store_bytes(rows[First + row * Step], d, destination + row * destination_stride);
  });
}

// As `__builtin_prefetch` numbers the caches.
inline constexpr int first_level = 3;
inline constexpr int second_level = 2;

template <int Rows, int Level = second_level>
HWY_INLINE void prefetch_rows(const std::byte* first, int64_t stride) {
  unroll<Rows>([&](int /*row*/) STRIDEWISE_INLINE {
    __builtin_prefetch(first, 0, Level);
    first = pinned(first + stride);
  });
}

// A transposition has more rows in flight than the hardware's prefetchers can follow, and rows that
// lie far apart may all fall into one set of the cache. Three orders deal with that.

/// From rows that are close together. A few destination rows are finished before the next.
template <class D>
HWY_NOINLINE void scatter_transposed(const Box& box, const std::byte* source,
                                     std::byte* destination) {
  constexpr int64_t element = sizeof(hn::TFromD<D>);
  constexpr int64_t side = block_bytes / element;
  const Loop across = box.loops[0];
  const Loop down = box.loops[1];
  cover_compactly(down.count, side, [&](int64_t row) STRIDEWISE_INLINE {
    run_loops<2>(
        box, source + row * element, destination + row * down.destination_stride,
        [&](const std::byte* from, std::byte* to) STRIDEWISE_INLINE {
          cover_compactly(across.count, lanes_of<D>, [&](int64_t column) STRIDEWISE_INLINE {
            prefetch_rows<side>(to + column * element + side * down.destination_stride,
                                down.destination_stride);
            if constexpr (bytes_of<D> == 64) {
              // Stores wait for their lines one after another, where prefetches wait together.
              prefetch_rows<side, first_level>(to + column * element + 63, down.destination_stride);
            }
            transpose_tile(D(), from + column * across.source_stride, across.source_stride,
                           to + column * element, down.destination_stride);
          });
        });
  });
}

/// Into rows that are close together. A few source rows are finished before the next.
template <class D>
HWY_NOINLINE void gather_transposed(const Box& box, const std::byte* source,
                                    std::byte* destination) {
  constexpr int64_t element = sizeof(hn::TFromD<D>);
  constexpr int64_t side = block_bytes / element;
  const Loop across = box.loops[0];
  const Loop down = box.loops[1];
  cover_compactly(across.count, lanes_of<D>, [&](int64_t column) STRIDEWISE_INLINE {
    run_loops<2>(box, source + column * across.source_stride, destination + column * element,
                 [&](const std::byte* from, std::byte* to) STRIDEWISE_INLINE {
                   cover_compactly(down.count, side, [&](int64_t row) STRIDEWISE_INLINE {
                     // Four tiles use up a cache line, so each fetches a quarter of the next rows.
                     constexpr int quarter = (lanes_of<D> + 3) / 4;
                     const int64_t ahead = lanes_of<D> + row / side % 4 * quarter;
                     prefetch_rows<quarter>(from + row * element + ahead * across.source_stride,
                                            across.source_stride);
                     transpose_tile(D(), from + row * element, across.source_stride,
                                    to + row * down.destination_stride, down.destination_stride);
                   });
                 });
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

  constexpr int64_t compact_bytes = 48 << 10;
  const auto is_compact = [](int64_t count, int64_t stride) {
    return __builtin_llabs(count * stride) <= compact_bytes;
  };
  if constexpr (has_squares<D>) {
    // A square takes as many shuffles however little of it is filled.
    if (down.count >= square_side * 3 / 4 && across.source_stride > down.destination_stride &&
        is_compact(square_side, down.destination_stride)) {
      gather_squares<D>(box, source, destination);
      return;
    }
  }

  const bool scatters = is_compact(across.count, across.source_stride);
  if (scatters || is_compact(down.count, down.destination_stride)) {
    // Each of the two goes over the compact side many times, so takes no more than stays in cache.
    const Loop outer = box.loops[2];
    const bool takes_all =
        is_compact(outer.count, scatters ? outer.source_stride : outer.destination_stride);
    Box part = box;
    part.loops[2].count = takes_all ? outer.count : 1;
    for (int64_t step = 0; step < outer.count; step += part.loops[2].count) {
      (scatters ? scatter_transposed<D>
                : gather_transposed<D>)(part, source + step * outer.source_stride,
                                        destination + step * outer.destination_stride);
    }
    return;
  }

  constexpr int64_t element = sizeof(hn::TFromD<D>);
  constexpr int64_t side = block_bytes / element;
  run_loops<2>(box, source, destination, [&](const std::byte* from, std::byte* to) {
    cover_compactly(across.count, lanes_of<D>, [&](int64_t column) STRIDEWISE_INLINE {
      cover_compactly(down.count, side, [&](int64_t row) STRIDEWISE_INLINE {
        const std::byte* tile_source = from + column * across.source_stride + row * element;
        std::byte* tile_destination = to + row * down.destination_stride + column * element;
        if (row * element % 64 == 0) {
          prefetch_rows<lanes_of<D>>(tile_source + lanes_of<D> * across.source_stride,
                                     across.source_stride);
        }
        prefetch_rows<side>(tile_destination + 128, down.destination_stride);
        transpose_tile(D(), tile_source, across.source_stride, tile_destination,
                       down.destination_stride);
      });
    });
  });
}

/// The second loop takes every other element, and is more than half a block long.
template <class D>
void move_transposed_evens(const Box& box, const std::byte* source, std::byte* destination) {
  const Loop across = box.loops[0];
  const Loop down = box.loops[1];
  if constexpr (bytes_of < D >> block_bytes) {
    if (across.count < lanes_of<D>) {
      move_transposed_evens<hn::Half<D>>(box, source, destination);
      return;
    }
  }

  constexpr int64_t element = sizeof(hn::TFromD<D>);
  constexpr int64_t rows = block_bytes / element / 2;
  cover_compactly(across.count, lanes_of<D>, [&](int64_t column) STRIDEWISE_INLINE {
    run_loops<2>(
        box, source + column * across.source_stride, destination + column * element,
        [&](const std::byte* from, std::byte* to) STRIDEWISE_INLINE {
          const int64_t last = down.count - rows;
          for (int64_t row = 0; row < last; row += rows) {
            transpose_tile<2, 0>(D(), from + 2 * row * element, across.source_stride,
                                 to + row * down.destination_stride, down.destination_stride);
          }

          // The last tile ends on the last element, rather than on the gap after it.
          transpose_tile<2, 1>(D(), from + (2 * last - 1) * element, across.source_stride,
                               to + last * down.destination_stride, down.destination_stride);
        });
  });
}

// Two or three channels are too few for a tile, and too common to leave to a scalar loop.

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

/// Two planes into pairs, as of complex numbers or shuffled channels. The second loop must be at
/// least a block long.
template <class T>
void join_pairs(const Box& box, const std::byte* source, std::byte* destination) {
  const hn::Full128<T> d;
  const int64_t bytes = box.loops[1].count * sizeof(T);
  const int64_t plane = box.loops[0].source_stride;
  run_loops<2>(box, source, destination, [&](const std::byte* from, std::byte* to) {
    cover(bytes, block_bytes, [&](int64_t start) {
      const auto first = load_bytes(d, from + start);
      const auto second = load_bytes(d, from + plane + start);
      store_bytes(hn::InterleaveLower(d, first, second), d, to + 2 * start);
      store_bytes(hn::InterleaveUpper(d, first, second), d, to + 2 * start + block_bytes);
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
