// Transposes 4-byte elements a cache line at a time, on AVX-512. Part of copy.cc.
//
// The other transpositions come back to each line of the source four times. From planes that share
// a set of the cache, it has gone by then.

#pragma once

#include "kernels/copy/rows.h"
#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

inline constexpr int square_side = 16;

/// Whether there is a `gather_squares<D>`.
template <class D>
constexpr bool has_squares = bytes_of<D> == 64 && lanes_of<D> == square_side;

/// Highway 1.0.3 cannot pick blocks from two vectors.
template <class Vector>
HWY_INLINE void separate_blocks([[maybe_unused]] Vector first, [[maybe_unused]] Vector second,
                                [[maybe_unused]] Vector& evens, [[maybe_unused]] Vector& odds) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  evens.raw = _mm512_shuffle_i32x4(first.raw, second.raw, 0b10'00'10'00);
  odds.raw = _mm512_shuffle_i32x4(first.raw, second.raw, 0b11'01'11'01);
#else
  static_assert(sizeof(Vector) == 0, "only AVX-512 has squares");
#endif
}

template <class D>
HWY_INLINE void transpose_square(D d, hn::Vec<D> (&rows)[square_side]) {
  constexpr int half = square_side / 2;
  hn::Vec<D> mixed[square_side];
  const auto twice = [&](const auto& shuffle) STRIDEWISE_INLINE {
    repeat<2>([&](int /*round*/) STRIDEWISE_INLINE {
      repeat<half>(shuffle);
      repeat<square_side>([&](int row) STRIDEWISE_INLINE { rows[row] = mixed[row]; });
    });
  };

  // First the elements within the blocks of each four rows, and then the blocks.
  twice([&](int pair) STRIDEWISE_INLINE {
    const int row = pair / 2 * 4 + pair % 2;
    mixed[2 * pair] = hn::InterleaveLower(d, rows[row], rows[row + 2]);
    mixed[2 * pair + 1] = hn::InterleaveUpper(d, rows[row], rows[row + 2]);
  });
  twice([&](int pair) STRIDEWISE_INLINE {
    const int row = pair / 4 * half + pair % 4;
    separate_blocks(rows[row], rows[row + 4], mixed[pair], mixed[half + pair]);
  });
}

/// The first loop is contiguous in the destination, and at least a side long. The second is
/// contiguous in the source.
template <class D>
HWY_NOINLINE void gather_squares(const Box& box, const std::byte* source, std::byte* destination) {
  using Element = hn::TFromD<D>;
  constexpr int64_t element = sizeof(Element);
  const Loop across = box.loops[0];
  const Loop down = box.loops[1];

  const auto move_square = [&](const std::byte* from, std::byte* to,
                               int64_t count) STRIDEWISE_INLINE {
    hn::Vec<D> rows[square_side];
    repeat<square_side>([&](int row) STRIDEWISE_INLINE {
      rows[row] = load_first(D(), reinterpret_cast<const Element*>(from), count);
      from = pinned(from + across.source_stride);
    });
    transpose_square(D(), rows);
    repeat<square_side>([&](int row) STRIDEWISE_INLINE {
      if (row < count) {
        store_bytes(rows[row], D(), to);
        to = pinned(to + down.destination_stride);
      }
    });
  };

  cover_compactly(across.count, square_side, [&](int64_t column) STRIDEWISE_INLINE {
    run_loops<2>(box, source + column * across.source_stride, destination + column * element,
                 [&](const std::byte* from, std::byte* to) STRIDEWISE_INLINE {
                   for (int64_t row = 0; row < down.count; row += square_side) {
                     move_square(from + row * element, to + row * down.destination_stride,
                                 HWY_MIN(down.count - row, square_side));
                   }
                 });
  });
}

}  // namespace
}  // namespace stridewise::kernels
