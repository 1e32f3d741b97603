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

  // A warp pays for every path that any of its threads takes, and nearly every warp meets the end
  // of a row. So a thread with several slots first does the plain ones, and the warp then does the
  // awkward ones of all its steps together.
  static STRIDEWISE_HOST_DEVICE void run(const Job& job, uint32_t block, uint32_t thread) {
    const Index first_slot = Index{block} * job.steps * threads_per_block + thread;
    uint32_t steps_left = (1U << job.steps) - 1;

    if (job.steps > 1) {
      STRIDEWISE_DO_NOT_UNROLL
      for (uint32_t step = 0; step < job.steps; ++step) {
        if (write_if_plain(job, share_of(job, first_slot + step * threads_per_block))) {
          steps_left ^= 1U << step;
        }
      }
    }

    STRIDEWISE_DO_NOT_UNROLL
    for (; steps_left != 0; steps_left &= steps_left - 1) {
      write(job, share_of(job, first_slot + lowest_set_bit(steps_left) * threads_per_block));
    }
  }

 private:
  using Element = Elements<Bits>;
  using Value = typename Element::Value;
  using Cursor = PadCursor<Fills, Index>;
  static constexpr Index lanes = Element::lanes;

  // What lies in both a slot's chunk and its run. That may be nothing.
  struct Share {
    Index begin;  // Offsets in the destination.
    Index end;
    Index element;  // The number of the first, in the order of the job's axes.

    STRIDEWISE_HOST_DEVICE bool is_whole_chunk() const { return begin + lanes == end; }
  };

  static STRIDEWISE_HOST_DEVICE Share share_of(const Job& job, Index slot) {
    if (job.run_rank == job.rank) {
      return share_of_run(job, 0, job.destination_origin, slot);
    }

    const auto low_bits = [](Index value, uint32_t count) { return value & ((1U << count) - 1); };
    const Index line = slot >> job.log_tile_width;
    const auto [down, across] = job.tiles_across.divide(line >> job.log_tile_height);
    const Index run = (down << job.log_tile_height) + low_bits(line, job.log_tile_height);
    const Index chunk = (across << job.log_tile_width) + low_bits(slot, job.log_tile_width);
    if (run >= job.run_count) {
      return {0, 0, 0};
    }

    Index run_start = job.destination_origin;
    Index rest = run;
    STRIDEWISE_DO_NOT_UNROLL
    for (int axis = job.run_rank; axis < job.rank; ++axis) {
      const auto [outer, position] = job.axes[axis].padded_size.divide(rest);
      run_start += position * job.axes[axis].destination_stride;
      rest = outer;
    }
    return share_of_run(job, run, run_start, chunk);
  }

  // `chunk` counts from the one in which the run starts.
  static STRIDEWISE_HOST_DEVICE Share share_of_run(const Job& job, Index run, Index run_start,
                                                   Index chunk) {
    const Index chunk_start = (run_start / lanes + chunk) * lanes;
    const Index run_end = run_start + job.run_length;
    const Index begin = chunk_start < run_start ? run_start : chunk_start;
    const Index end = chunk_start + lanes < run_end ? chunk_start + lanes : run_end;
    return {begin, end, run * job.run_length + (begin - run_start)};
  }

  static STRIDEWISE_HOST_DEVICE bool write_if_plain(const Job& job, const Share& share) {
    Chunk chunk;
    if (!share.is_whole_chunk() || !read_if_plain(job, Cursor(job, share.element), chunk)) {
      return false;
    }
    store(job.destination, share.begin / lanes, chunk);
    return true;
  }

  static STRIDEWISE_HOST_DEVICE void write(const Job& job, const Share& share) {
    if (share.begin >= share.end) {
      return;
    }

    Cursor cursor(job, share.element);
    if (share.is_whole_chunk()) {
      Chunk chunk;
      if (!read_if_plain(job, cursor, chunk)) {
        chunk = gather(job, cursor);
      }
      store(job.destination, share.begin / lanes, chunk);
      return;
    }

    STRIDEWISE_DO_NOT_UNROLL
    for (Index offset = share.begin; offset < share.end; ++offset, cursor.advance()) {
      Element::write(job.destination, offset, read(job, cursor, offset % lanes));
    }
  }

  // A plain chunk lies within one row, and is all fill or all data.
  static STRIDEWISE_HOST_DEVICE bool read_if_plain(const Job& job, const Cursor& cursor,
                                                   Chunk& chunk) {
    const PadAxis<Index>& row = job.axes[0];
    const Index first = cursor.column();
    const Index last = first + lanes - 1;
    const Index data_end = row.before + row.size;

    if (!cursor.row_start().is_fill && first >= row.before && last < data_end) {
      chunk = read_data(job, cursor.row_start().offset + (first - row.before) * row.source_stride);
      return true;
    }

    chunk = repeated(job.fill);
    return Fills && last < row.padded_size.value() &&
           (cursor.row_start().is_fill || last < row.before || first >= data_end);
  }

  static STRIDEWISE_HOST_DEVICE Chunk read_data(const Job& job, Index offset) {
    const Index stride = job.axes[0].source_stride;
    if (stride == 1 && offset % lanes == 0) {
      return load<Chunk>(job.source, offset / lanes);
    }

    if constexpr (Bits < 32) {
      constexpr Index margin = 32 / Bits;
      if (stride == 1 && offset >= job.source_begin + margin &&
          offset + lanes + margin <= job.source_end) {
        return Element::read_shifted(job.source, offset);
      }
    }

    Value values[lanes];
    STRIDEWISE_UNROLL
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      values[lane] = Element::read(job.source, offset + lane * stride);
    }
    return Element::pack(values);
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

  static STRIDEWISE_HOST_DEVICE Value read(const Job& job, const Cursor& cursor, uint32_t lane) {
    const Place<Index> place = cursor.place();
    return place.is_fill ? Element::of_pattern(job.fill, lane)
                         : Element::read(job.source, place.offset);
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
