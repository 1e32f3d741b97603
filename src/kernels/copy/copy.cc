// Chooses the mover that suits a box.

#include "kernels/copy/copy.h"

#include "kernels/copy/rows.h"
#include "kernels/copy/transposed.h"
#include "kernels/simd/simd.h"

namespace stridewise::kernels {
namespace {

HWY_INLINE Box prepare(const Box& box, bool is_fill) {
  Box prepared = simplify(box, is_fill);
  while (prepared.rank < mover_loops) {
    prepared.loops[prepared.rank++] = {1, 0, 0};
  }
  return prepared;
}

HWY_INLINE void swap_loops(Box& box, int first, int second) {
  const Loop loop = box.loops[first];
  box.loops[first] = box.loops[second];
  box.loops[second] = loop;
}

// For single elements of type T going into contiguous rows. Null if no vector mover fits.
template <class T>
Mover vector_mover(Box& box) {
  using D = hn::ScalableTag<T>;
  constexpr int64_t element = sizeof(T);
  constexpr int64_t side = block_bytes / element;
  const Loop across = box.loops[0];

  for (int index = 1; index < box.rank; ++index) {
    const Loop down = box.loops[index];
    Mover mover = nullptr;
    if (down.source_stride != element) {
      if (down.source_stride == 2 * element && across.count >= side && down.count > side / 2 &&
          across.source_stride > block_bytes) {
        mover = move_transposed_evens<D>;
      }
    } else if (across.count >= side && down.count >= side) {
      mover = move_transposed<D>;
    } else if (across.count >= side && down.count == 3 && across.source_stride == 3 * element) {
      mover = split_triples<T>;
    } else if (down.count >= side && across.count == 3 && down.destination_stride == 3 * element) {
      mover = join_triples<T>;
    } else if (down.count >= side && across.count == 2 && down.destination_stride == 2 * element) {
      mover = join_pairs<T>;
    }
    if (mover != nullptr && across.source_stride != 0) {
      swap_loops(box, 1, index);
      return mover;
    }
  }

  if (across.count < side) {
    return nullptr;
  }
  switch (across.source_stride) {
    case 0:
      return move_stepped_rows<0, D>;
    case -element:
      return move_stepped_rows<-1, D>;
    case 2 * element:
      return move_stepped_rows<2, D>;
    default:
      return nullptr;
  }
}

Mover vector_mover(Box& box) {
  if (box.loops[0].destination_stride != box.cell) {
    return nullptr;
  }
  switch (box.cell) {
    case 1:
      return vector_mover<uint8_t>(box);
    case 2:
      return vector_mover<uint16_t>(box);
    case 4:
      return vector_mover<uint32_t>(box);
    case 8:
      return vector_mover<uint64_t>(box);
    default:
      return nullptr;
  }
}

// A loop of a few steps is mostly overhead, so a longer one goes inside it.
HWY_INLINE void lengthen_first_loop(Box& box) {
  if (box.cell < block_bytes && box.loops[0].count < 4 && box.loops[1].count > box.loops[0].count) {
    swap_loops(box, 0, 1);
  }
}

HWY_INLINE void run(Mover mover, const Box& box, const std::byte* source, std::byte* destination) {
  if (box.rank == mover_loops) {
    mover(box, source, destination);
    return;
  }
  for_each_step(box, mover_loops,
                [&](int64_t from, int64_t to) { mover(box, source + from, destination + to); });
}

void copy(const Box& original, const std::byte* source, std::byte* destination) {
  STRIDEWISE_DCHECK(original.cell > 0 && original.rank <= max_rank);
  Box box = prepare(original, false);
  Mover mover = vector_mover(box);
  if (mover == nullptr) {
    lengthen_first_loop(box);
    mover = cell_mover(box.cell);
  }
  run(mover, box, source, destination);
}

// A fill is a copy from a source that never moves.
void fill(const Box& original, uint64_t pattern, std::byte* destination) {
  const hn::ScalableTag<uint64_t> d;
  HWY_ALIGN std::byte source[longest_short_cell];
  unroll<longest_short_cell / vector_bytes>([&](int part) STRIDEWISE_INLINE {
    store_bytes(hn::Set(d, pattern), d, source + part * vector_bytes);
  });

  Box box = prepare(original, true);
  lengthen_first_loop(box);
  run(box.cell > longest_short_cell ? fill_long_cells : cell_mover(box.cell), box, source,
      destination);
}

void shuffle_rows(const Box& box, const RowShuffle& shuffle, const std::byte* source,
                  std::byte* destination) {
  const hn::Full128<uint8_t> d;
  const auto sources = hn::LoadU(d, shuffle.sources);
  const auto filler = hn::LoadU(d, shuffle.fill);

  Box outer = box;
  const Loop rows = outer.loops[--outer.rank];
  const int64_t row_bytes = box.cell;
  const int64_t rows_per_step = shuffle.rows;

  // A step loads and stores a whole block, so the last few rows go byte by byte.
  int64_t last_vector_row = -1;
  if (rows.source_stride == shuffle.source_stride) {
    const int64_t spare_in_source = (block_bytes - shuffle.source_span - 1) / rows.source_stride;
    const int64_t spare_in_destination = (block_bytes - 1) / row_bytes;
    last_vector_row = rows.count - 1 - HWY_MAX(spare_in_source + 1, spare_in_destination);
  }

  for_each_step(outer, 0, [&](int64_t source_offset, int64_t destination_offset) {
    const std::byte* from = source + source_offset;
    std::byte* to = destination + destination_offset;

    int64_t row = 0;
    const auto step = [&](int /*turn*/) STRIDEWISE_INLINE {
      const auto data = load_bytes(d, from + row * rows.source_stride);
      store_bytes(hn::Or(hn::TableLookupBytesOr0(data, sources), filler), d, to + row * row_bytes);
      row += rows_per_step;
    };

    // A step is so short that counting it would take as long.
    while (row + 3 * rows_per_step <= last_vector_row) {
      unroll<4>(step);
    }
    while (row <= last_vector_row) {
      step(0);
    }
    for (; row < rows.count; ++row) {
      for (int64_t byte = 0; byte < row_bytes; ++byte) {
        const uint8_t index = shuffle.sources[byte];
        to[row * row_bytes + byte] = index == RowShuffle::takes_fill
                                         ? std::byte{shuffle.fill[byte]}
                                         : from[row * rows.source_stride + index];
      }
    }
  });
}

}  // namespace

template <>
const CopyKernels& CopyKernels::compiled_for<this_isa>() {
  static constexpr CopyKernels table = {kernels::copy, kernels::fill, kernels::shuffle_rows};
  return table;
}

}  // namespace stridewise::kernels
