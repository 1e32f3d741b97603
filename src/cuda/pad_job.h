// A pad or a strided copy, as the kernel is told of it.
//
// The destination is written in *chunks*: 16 bytes that start on a multiple of 16. It is a set of
// equal *runs*, each without gaps, and a new tensor is a single run. Chunks pay no heed to rows, so
// only the two at the ends of a run can be partial. Each chunk of each run has a numbered *slot*.

#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>

#include "cuda/divisor.h"

namespace stridewise::cuda {

inline constexpr int chunk_bytes = 16;
inline constexpr int threads_per_block = 256;

/// A tensor's axes, and one more for the bytes of an element that is not aligned.
inline constexpr int max_axes = 9;

/// Strides and offsets count elements. `Index` is unsigned, and a negative stride wraps round.
template <class Index>
struct PadAxis {
  Divisor<Index> padded_size;
  Index size = 1;
  Index before = 0;
  Index source_stride = 0;
  Index destination_stride = 0;

  /// After how many positions a border that copies the data repeats itself.
  Divisor<Index> period;
};

template <class Index>
struct PadJob {
  /// Both start on a chunk, at or below every element.
  const std::byte* source = nullptr;
  std::byte* destination = nullptr;
  int element_bits = 0;

  /// The offsets of the elements at index (0, 0, ...).
  Index source_origin = 0;
  Index destination_origin = 0;

  /// The offsets that may be read, gaps between elements included.
  Index source_begin = 0;
  Index source_end = 0;

  /// Whether borders hold `fill`, which is any aligned eight bytes of one, or else copy the data.
  bool fills = true;
  uint64_t fill = 0;
  bool wraps = false;
  Index skipped_at_mirror = 0;

  /// Innermost first, and at least two. The first `run_rank` lie within a run.
  PadAxis<Index> axes[max_axes];
  int rank = 0;
  int run_rank = 0;
  Index run_length = 1;
  Index run_count = 1;

  /// Consecutive slots fill a tile, which is some chunks wide and some runs high.
  uint32_t log_tile_width = 0;
  uint32_t log_tile_height = 0;
  Divisor<Index> tiles_across;

  /// In each step, the threads of a block take consecutive slots.
  uint32_t steps = 1;
  uint32_t block_count = 0;
};

/// 64-bit arithmetic costs a GPU several times as much, so only a job that needs it has it.
using AnyPadJob = std::variant<PadJob<uint32_t>, PadJob<uint64_t>>;

}  // namespace stridewise::cuda
