// A panel of filters times some lines on AMX, for either type of element.
//
// A tile's rows are evenly spaced, and a block's pixels are so only within a row of the image. So
// a tile takes whichever lines fall on its rows, and the sums of the others are dropped. With rows
// of 7 pixels and a border of 1:
//
//     tile row   0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15
//     line       0 1 2 3 4 5 6 . . 7  8  9 10 11 12 13
//
// Two such tiles meet two vectors of filters at a time. The vector units are idle meanwhile, so
// they finish the sums of the two before.

#pragma once

#include <utility>

#include "kernels/amx/instructions.h"

#if defined(STRIDEWISE_AMX)

namespace stridewise::kernels {
namespace {

/// Offsets count `unit` bytes.
struct TileOperands {
  const std::byte* input;
  const int64_t* line_offsets;
  int64_t lines;
  const int64_t* depth_offsets;
  int64_t depth_spacing;  ///< Between the entries of neighbouring steps.
  int64_t steps;
  int64_t step_words;  ///< At most `amx::row_words`.
  int64_t unit;
  const std::byte* weights;
  const std::byte* next_weights;  ///< As many, to bring into the cache.
  const void* bias;
};

/// The lines of up to two tiles, and their sums.
template <int Vectors>
struct TileBatch {
  static constexpr int64_t row_bytes = Vectors * vector_bytes;

  // Takes the lines from `first_line` on that fit the next tile, and returns where that starts.
  HWY_INLINE const std::byte* add_tile(const TileOperands& operands, int64_t spacing, int tile) {
    const int64_t* const offsets = operands.line_offsets + first_line + count;
    const int64_t left = operands.lines - first_line - count;

    // Lines are never closer than the first two.
    int64_t taken = 0;
    if (left >= amx::rows && offsets[amx::rows - 1] - offsets[0] == (amx::rows - 1) * spacing) {
      const hn::FixedTag<uint8_t, amx::rows> numbers;
      hn::StoreU(hn::Iota(numbers, tile * amx::rows), numbers, rows + count);
      taken = amx::rows;
    }
    for (int64_t row = taken; row < amx::rows && taken < left; ++row) {
      rows[count + taken] = static_cast<uint8_t>(tile * amx::rows + row);
      if (HWY_LIKELY(offsets[taken] == offsets[0] + row * spacing)) {
        taken = pinned_count(taken + 1);
      }
    }
    count += taken;
    return operands.input + offsets[0] * operands.unit;
  }

  HWY_INLINE std::byte* sums_of(int64_t line) { return sums[rows[line]]; }

  // A branch is well predicted here, where a conditional move would make each row wait for a load.
  static HWY_INLINE int64_t pinned_count(int64_t value) {
    asm volatile("" : "+r"(value));
    return value;
  }

  alignas(64) std::byte sums[2 * amx::rows][row_bytes];
  uint8_t rows[2 * amx::rows];
  int64_t first_line = 0;
  int64_t count = 0;
};

/// Calls `finish(batch, first, end)` for a few of a batch's lines at a time.
template <amx::Product Kind, int Vectors, class Finish>
HWY_INLINE void multiply_tiles(const TileOperands operands, const Finish& finish) {
  using Batch = TileBatch<Vectors>;
  constexpr int passes = (Vectors + 1) / 2;
  const int64_t step_bytes = operands.step_words * Batch::row_bytes;
  const int64_t spacing =
      operands.lines > 1 ? operands.line_offsets[1] - operands.line_offsets[0] : 0;
  const int64_t stride = spacing * operands.unit;

  Batch batches[2];
  Batch* current = &batches[0];
  Batch* previous = &batches[1];
  int64_t finished = 0;
  const auto finish_some = [&](int64_t lines) STRIDEWISE_INLINE {
    if (const int64_t end = HWY_MIN(finished + lines, previous->count); finished < end) {
      finish(*previous, std::exchange(finished, end), end);
    }
  };
  const int64_t turns = passes * (operands.steps + 1);
  const int64_t lines_per_turn = HWY_MAX((2 * amx::rows + turns - 1) / turns, 2);

  const std::byte* upcoming = operands.next_weights;
  const std::byte* const upcoming_end = upcoming + operands.steps * step_bytes;
  const int64_t sweeps = passes * ((operands.lines + 2 * amx::rows - 1) / (2 * amx::rows));
  const int64_t fetches_per_step = (step_bytes / vector_bytes + sweeps - 1) / sweeps;

  const amx::Session session(operands.step_words);
  for (int64_t line = 0; line < operands.lines; line += previous->count) {
    current->first_line = line;
    current->count = 0;
    const std::byte* const upper = current->add_tile(operands, spacing, 0);
    const bool has_lower = line + current->count < operands.lines;
    const std::byte* const lower = has_lower ? current->add_tile(operands, spacing, 1) : upper;

    unroll<passes>([&](auto pass) STRIDEWISE_INLINE {
      constexpr bool has_right = 2 * pass + 1 < Vectors;
      constexpr int64_t left = 2 * pass * vector_bytes;
      constexpr int64_t right = left + (has_right ? vector_bytes : 0);
      const auto* const bias = static_cast<const std::byte*>(operands.bias);
      amx::load<0>(bias + left, 0);
      amx::load<2>(bias + left, 0);
      if constexpr (has_right) {
        amx::load<1>(bias + right, 0);
        amx::load<3>(bias + right, 0);
      }

      const std::byte* weights = operands.weights;
      for (int64_t step = 0; step < operands.steps; ++step, weights += step_bytes) {
        const int64_t offset =
            operands.depth_offsets[step * operands.depth_spacing] * operands.unit;
        amx::load<4>(upper + offset, stride);
        amx::load<6>(weights + left, Batch::row_bytes);
        amx::multiply<Kind, 0, 4, 6>();
        if constexpr (has_right) {
          amx::load<7>(weights + right, Batch::row_bytes);
          amx::multiply<Kind, 1, 4, 7>();
        }
        if (has_lower) {
          amx::load<5>(lower + offset, stride);
          amx::multiply<Kind, 2, 5, 6>();
          if constexpr (has_right) {
            amx::multiply<Kind, 3, 5, 7>();
          }
        }

        for (int64_t fetch = 0; fetch < fetches_per_step && upcoming < upcoming_end; ++fetch) {
          __builtin_prefetch(upcoming, 0, 2);
          upcoming += vector_bytes;
        }
        finish_some(lines_per_turn);
      }

      amx::store<0>(current->sums[0] + left, Batch::row_bytes);
      if constexpr (has_right) {
        amx::store<1>(current->sums[0] + right, Batch::row_bytes);
      }
      amx::store<2>(current->sums[amx::rows] + left, Batch::row_bytes);
      if constexpr (has_right) {
        amx::store<3>(current->sums[amx::rows] + right, Batch::row_bytes);
      }
      finish_some(lines_per_turn);
    });

    std::swap(current, previous);
    finished = 0;
  }
  finish_some(2 * amx::rows);
}

}  // namespace
}  // namespace stridewise::kernels

#endif
