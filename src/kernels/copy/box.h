// A box is a nest of loops that moves a cell of contiguous bytes at each step. Every pad, copy and
// transposition comes down to a few of them.

#pragma once

#include <cstdint>

#include "stridewise/dims.h"

namespace stridewise::kernels {

struct Loop {
  /// From strides that count floats.
  static Loop of_floats(int64_t count, int64_t source_stride, int64_t destination_stride) {
    constexpr int64_t bytes = sizeof(float);
    return {count, source_stride * bytes, destination_stride * bytes};
  }

  int64_t count;
  int64_t source_stride;
  int64_t destination_stride;
};

/// Sizes count bytes, or half-bytes for packed elements. The loops may come in any order. Counts
/// are positive. Strides may be negative, but only a destination that runs forwards is fast.
struct Box {
  int64_t cell;
  int rank;
  Loop loops[max_rank];
};

/// The same moves with the fewest loops and the largest cell, and the loop with the shortest
/// destination stride first. For a fill, whose source strides mean nothing, pass `is_fill`.
[[gnu::always_inline]] inline Box simplify(const Box& box, bool is_fill) {
  Box sorted;
  sorted.rank = 0;
  for (int index = box.rank - 1; index >= 0; --index) {
    Loop loop = box.loops[index];
    if (loop.count == 1) {
      continue;
    }
    loop.source_stride = is_fill ? 0 : loop.source_stride;

    int place = sorted.rank++;
    for (; place > 0 && sorted.loops[place - 1].destination_stride > loop.destination_stride;
         --place) {
      sorted.loops[place] = sorted.loops[place - 1];
    }
    sorted.loops[place] = loop;
  }

  Box merged;
  merged.cell = box.cell;
  merged.rank = 0;
  for (int index = 0; index < sorted.rank; ++index) {
    const Loop& loop = sorted.loops[index];
    if (merged.rank == 0) {
      if (loop.destination_stride == merged.cell &&
          (is_fill || loop.source_stride == merged.cell)) {
        merged.cell *= loop.count;
        continue;
      }
    } else if (Loop& inner = merged.loops[merged.rank - 1];
               loop.destination_stride == inner.count * inner.destination_stride &&
               loop.source_stride == inner.count * inner.source_stride) {
      inner.count *= loop.count;
      continue;
    }
    merged.loops[merged.rank++] = loop;
  }
  return merged;
}

/// Steps through the loops from `first` on, calling `body(source_offset, destination_offset)`.
template <class Body>
[[gnu::always_inline]] inline void for_each_step(const Box& box, int first, const Body& body) {
  int64_t steps[max_rank] = {};
  int64_t source = 0;
  int64_t destination = 0;
  while (true) {
    body(source, destination);

    int index = first;
    for (; index < box.rank && ++steps[index] == box.loops[index].count; ++index) {
      const Loop& loop = box.loops[index];
      steps[index] = 0;
      source -= (loop.count - 1) * loop.source_stride;
      destination -= (loop.count - 1) * loop.destination_stride;
    }
    if (index >= box.rank) {
      return;
    }
    source += box.loops[index].source_stride;
    destination += box.loops[index].destination_stride;
  }
}

}  // namespace stridewise::kernels
