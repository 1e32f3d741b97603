// What one thread of the pad kernel does. A GPU and the tests' emulator both run this code.

#pragma once

#include <cstdint>
#include <variant>

#include "cuda/elements.h"
#include "cuda/pad_cursor.h"
#include "cuda/pad_job.h"
#include "cuda/portable.h"

namespace stridewise::cuda {

template <int Bits, bool Fills, class Index>
class PadThread {
 public:
  using Job = PadJob<Index>;

  static STRIDEWISE_HOST_DEVICE void run(const Job& job, Index thread) {
    const Share share = share_of(job, thread);
    if (share.run >= job.run_count) {
      return;
    }

    // The offsets that lie in both the chunk and the run.
    const Index chunk = share.run_start / lanes + share.chunk;
    const Index run_end = share.run_start + job.run_length;
    const Index begin = share.chunk == 0 ? share.run_start : chunk * lanes;
    const Index end = (chunk + 1) * lanes < run_end ? (chunk + 1) * lanes : run_end;
    if (begin >= end) {
      return;
    }

    Cursor cursor(job, share.run * job.run_length + (begin - share.run_start));
    if (end - begin == lanes) {
      store(job.destination, chunk, read_chunk(job, cursor));
      return;
    }

    STRIDEWISE_DO_NOT_UNROLL
    for (Index offset = begin; offset < end; ++offset, cursor.advance()) {
      Element::write(job.destination, offset, read(job, cursor, offset % lanes));
    }
  }

 private:
  using Element = Elements<Bits>;
  using Value = typename Element::Value;
  using Cursor = PadCursor<Fills, Index>;
  static constexpr Index lanes = Element::lanes;

  struct Share {
    Index run;
    Index run_start;  // Its offset in the destination.
    Index chunk;      // Counted from the one in which the run starts.
  };

  static STRIDEWISE_HOST_DEVICE Share share_of(const Job& job, Index thread) {
    if (job.run_rank == job.rank) {
      return {0, job.destination_origin, thread};
    }

    const auto low_bits = [](Index value, uint32_t count) { return value & ((1U << count) - 1); };
    const Index line = thread >> job.log_tile_width;
    const auto [down, across] = job.tiles_across.divide(line >> job.log_tile_height);
    Share share = {(down << job.log_tile_height) + low_bits(line, job.log_tile_height),
                   job.destination_origin,
                   (across << job.log_tile_width) + low_bits(thread, job.log_tile_width)};

    Index rest = share.run;
    STRIDEWISE_DO_NOT_UNROLL
    for (int axis = job.run_rank; axis < job.rank; ++axis) {
      const auto [outer, position] = job.axes[axis].padded_size.divide(rest);
      share.run_start += position * job.axes[axis].destination_stride;
      rest = outer;
    }
    return share;
  }

  static STRIDEWISE_HOST_DEVICE Value read(const Job& job, const Cursor& cursor, uint32_t lane) {
    const Place<Index> place = cursor.place();
    return place.is_fill ? Element::of_pattern(job.fill, lane)
                         : Element::read(job.source, place.offset);
  }

  // Most chunks lie within one row, and are all fill or all adjacent elements of the source.
  static STRIDEWISE_HOST_DEVICE Chunk read_chunk(const Job& job, Cursor& cursor) {
    const PadAxis<Index>& row = job.axes[0];
    const Index first = cursor.column();
    const Index last = first + lanes - 1;
    const Index data_end = row.before + row.size;

    if (Fills && last < row.padded_size.value() &&
        (cursor.row_start().is_fill || last < row.before || first >= data_end)) {
      return repeated(job.fill);
    }

    if (row.source_stride == 1 && first >= row.before && last < data_end) {
      const Index offset = cursor.row_start().offset + (first - row.before);
      if (offset % lanes == 0) {
        return load<Chunk>(job.source, offset / lanes);
      }
      if constexpr (Bits < 32) {
        constexpr Index margin = 32 / Bits;
        if (offset >= job.source_begin + margin && offset + lanes + margin <= job.source_end) {
          return Element::read_shifted(job.source, offset);
        }
      }
    }
    return gather(job, cursor);
  }

  // Packing comes last, so that no load waits for an earlier one.
  static STRIDEWISE_HOST_DEVICE Chunk gather(const Job& job, Cursor& cursor) {
    Value values[lanes];
    STRIDEWISE_UNROLL
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      if (lane > 0) {
        cursor.advance();
      }
      values[lane] = read(job, cursor, lane);
    }
    return Element::pack(values);
  }
};

template <bool Fills, class Index, class Launch>
void with_pad_thread(const PadJob<Index>& job, const Launch& launch) {
  switch (job.element_bits) {
    case 4:
      return launch(PadThread<4, Fills, Index>(), job);
    case 8:
      return launch(PadThread<8, Fills, Index>(), job);
    case 16:
      return launch(PadThread<16, Fills, Index>(), job);
    case 32:
      return launch(PadThread<32, Fills, Index>(), job);
    default:
      return launch(PadThread<64, Fills, Index>(), job);
  }
}

/// Calls `launch(thread, job)` with the `PadThread` that suits the job.
template <class Launch>
void with_pad_thread(const AnyPadJob& any_job, const Launch& launch) {
  const auto choose = [&](const auto& job) {
    job.fills ? with_pad_thread<true>(job, launch) : with_pad_thread<false>(job, launch);
  };
  std::visit(choose, any_job);
}

}  // namespace stridewise::cuda
