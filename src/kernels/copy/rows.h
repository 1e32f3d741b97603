// Movers for boxes whose source and destination run the same way. Part of copy.cc.

#pragma once

#include <cstring>

#include "kernels/copy/box.h"
#include "kernels/simd/simd.h"

namespace stridewise::kernels {
namespace {

/// Runs a simplified box's first `mover_loops` loops. They are inside the mover so that a row of a
/// few bytes costs a few instructions, not a call.
using Mover = void (*)(const Box& box, const std::byte* source, std::byte* destination);
inline constexpr int mover_loops = 3;

/// Runs loops `Last` down to `First`.
template <int First, int Last = mover_loops - 1, class Body>
HWY_INLINE void run_loops(const Box& box, const std::byte* source, std::byte* destination,
                          const Body& body) {
  if constexpr (Last < First) {
    body(source, destination);
  } else {
    // A copy, since a store of bytes might change the box for all the compiler knows.
    const Loop loop = box.loops[Last];
    for (int64_t step = 0; step < loop.count; ++step) {
      run_loops<First, Last - 1>(box, source + step * loop.source_stride,
                                 destination + step * loop.destination_stride, body);
    }
  }
}

/// Like `cover` with one copy of the body, for a body that is large.
template <class Body>
HWY_INLINE void cover_compactly(int64_t count, int64_t width, const Body& body) {
  for (int64_t start = 0; start < count; start += width) {
    body(HWY_MIN(start, count - width));
  }
}

template <int64_t Bytes>
HWY_INLINE void move(const std::byte* source, std::byte* destination) {
  if constexpr (Bytes < block_bytes) {
    std::memcpy(destination, source, Bytes);
  } else {
    const hn::CappedTag<uint8_t, Bytes> d;
    constexpr int64_t width = bytes_of<decltype(d)>;
    unroll<Bytes / width>([&](int64_t part) STRIDEWISE_INLINE {
      store_bytes(load_bytes(d, source + part * width), d, destination + part * width);
    });
  }
}

// The hardware's prefetchers stop at each page and fetch only a few lines ahead.
inline constexpr int64_t prefetch_distance = 2048;

HWY_INLINE void prefetch_ahead(const std::byte* source, const std::byte* destination,
                               int64_t source_distance = prefetch_distance) {
  __builtin_prefetch(source + source_distance);
  __builtin_prefetch(destination + prefetch_distance, 1);
}

/// For cells of `Bytes` up to twice that: one move, or two that overlap.
template <int64_t Bytes>
void move_short_cells(const Box& box, const std::byte* source, std::byte* destination) {
  const int64_t rest = box.cell - Bytes;
  if (rest == 0) {
    run_loops<0>(box, source, destination, move<Bytes>);
    return;
  }
  run_loops<0>(box, source, destination, [rest](const std::byte* from, std::byte* to) {
    if constexpr (Bytes >= block_bytes) {
      prefetch_ahead(from, to);
    }
    move<Bytes>(from, to);
    move<Bytes>(from + rest, to + rest);
  });
}

inline constexpr int64_t longest_short_cell = 128;

// From here on the C library wins: it can write whole cache lines without reading them first.
inline constexpr int64_t shortest_library_cell = 8192;

/// Covers a long cell with vectors that are aligned in the destination, but for the two ends.
template <class Body>
HWY_INLINE void cover_aligned(const std::byte* destination, int64_t bytes, const Body& body) {
  body(0);
  const auto misalignment = reinterpret_cast<uintptr_t>(destination) % vector_bytes;
  int64_t start = vector_bytes - static_cast<int64_t>(misalignment);
  for (; start < bytes - vector_bytes; start += vector_bytes) {
    body(start);
  }
  body(bytes - vector_bytes);
}

/// How far ahead to prefetch in the source. Where cells lie far apart, what follows one is not
/// wanted soon, and may be another thread's.
HWY_INLINE int64_t source_lookahead(const Box& box) {
  const Loop& inner = box.loops[0];
  const int64_t cells = (prefetch_distance + box.cell - 1) / box.cell;
  const bool leaps = inner.count > cells && inner.source_stride > box.cell + prefetch_distance;
  return leaps ? cells * inner.source_stride : prefetch_distance;
}

inline void move_long_cells(const Box& box, const std::byte* source, std::byte* destination) {
  const int64_t bytes = box.cell;
  if (bytes >= shortest_library_cell) {
    run_loops<0>(box, source, destination,
                 [bytes](const std::byte* from, std::byte* to) { std::memcpy(to, from, bytes); });
    return;
  }

  const int64_t lookahead = source_lookahead(box);
  run_loops<0>(box, source, destination, [=](const std::byte* from, std::byte* to) {
    cover(bytes, 64, [&](int64_t start) {
      prefetch_ahead(from + start, to + start, lookahead);
      move<64>(from + start, to + start);
    });
  });
}

/// `pattern` repeats every eight bytes, and holds a vector and eight bytes more.
inline void fill_long_cells(const Box& box, const std::byte* pattern, std::byte* destination) {
  const int64_t bytes = box.cell;
  if (bytes >= shortest_library_cell && std::memcmp(pattern, pattern + 1, 8) == 0) {
    run_loops<0>(box, pattern, destination, [bytes](const std::byte* from, std::byte* to) {
      std::memset(to, std::to_integer<int>(*from), bytes);
    });
    return;
  }
  run_loops<0>(box, pattern, destination, [bytes](const std::byte* from, std::byte* to) {
    cover_aligned(to, bytes,
                  [&](int64_t start) { move<vector_bytes>(from + (start & 7), to + start); });
  });
}

inline Mover cell_mover(int64_t cell) {
  constexpr Mover by_size[] = {move_short_cells<1>,  move_short_cells<2>,  move_short_cells<4>,
                               move_short_cells<8>,  move_short_cells<16>, move_short_cells<32>,
                               move_short_cells<64>, move_short_cells<64>};
  return cell > longest_short_cell ? move_long_cells : by_size[63 - __builtin_clzll(cell)];
}

template <class D>
HWY_INLINE hn::Vec<D> reverse(D d, hn::Vec<D> vector) {
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    // Highway 1.0.3 cannot reverse bytes.
    const hn::Repartition<uint16_t, D> pairs;
    const auto reversed = hn::Reverse(pairs, hn::BitCast(pairs, vector));
    return hn::BitCast(d, hn::Or(hn::ShiftLeft<8>(reversed), hn::ShiftRight<8>(reversed)));
  } else {
    return hn::Reverse(d, vector);
  }
}

/// A vector of the elements that lie `Step` apart from `first` on.
template <int Step, class D>
HWY_INLINE hn::Vec<D> load_stepped(D d, const std::byte* first) {
  constexpr int64_t element = sizeof(hn::TFromD<D>);
  if constexpr (Step == 0) {
    hn::TFromD<D> value;
    std::memcpy(&value, first, element);
    return hn::Set(d, value);
  } else if constexpr (Step == -1) {
    return reverse(d, load_bytes(d, first + element - bytes_of<D>));
  } else {
    // The second load starts one element early, so that nothing is read after the last element.
    static_assert(Step == 2);
    const auto lower = load_bytes(d, first);
    const auto upper = load_bytes(d, first + bytes_of<D> - element);
    return hn::ConcatEven(d, hn::ShiftRightLanes<1>(d, upper), lower);
  }
}

/// Fills contiguous rows, at least a block long, from a source that repeats an element, runs
/// backwards or skips every other one.
template <int Step, class D>
void move_stepped_rows(const Box& box, const std::byte* source, std::byte* destination) {
  constexpr int64_t element = sizeof(hn::TFromD<D>);
  const int64_t bytes = box.loops[0].count * element;
  if constexpr (bytes_of < D >> block_bytes) {
    if (bytes < bytes_of<D>) {
      move_stepped_rows<Step, hn::Half<D>>(box, source, destination);
      return;
    }
  }

  run_loops<1>(box, source, destination, [bytes](const std::byte* from, std::byte* to) {
    cover(bytes, bytes_of<D>, [&](int64_t start) {
      if constexpr (Step == 2) {
        prefetch_ahead(from + 2 * start, to + start);
        __builtin_prefetch(from + 2 * start + prefetch_distance + bytes_of<D>);
      }
      store_bytes(load_stepped<Step>(D(), from + start * Step), D(), to + start);
    });
  });
}

}  // namespace
}  // namespace stridewise::kernels
