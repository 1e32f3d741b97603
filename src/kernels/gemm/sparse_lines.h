// Skips zeros one line at a time, for floats and integers alike.
//
// Several lines are seldom all zero at once, so a tile here is a single line by several panels.
// Every product then loads its own weights, which only the first-level cache can keep up with. So
// the depth is cut into *windows* whose weights it holds, and all the lines pass one window before
// the next. A line has a mask for each window, with a bit for each step that is not zero:
//
//     input   0  0  7  0  2  5  0 ...
//     mask    0b...0110100              steps 2, 4 and 5
//
// Between windows the sums wait in scratch as they are, so the cut changes no rounding.

#pragma once

#include <bit>
#include <cstring>

#include "kernels/gemm/skipping.h"
#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

inline constexpr int64_t window_steps = 64;

// On AVX2 a panel's step is one cache line, so its window takes one way of the first-level cache.
inline constexpr int sparse_panel_vectors = 2;
inline constexpr int64_t sparse_panel_filters = sparse_panel_vectors * float_lanes;
inline constexpr int most_sparse_panels = 6;

// Enough to repay fetching a window, and few enough that their sums stay in the second level.
inline constexpr int64_t most_waiting_lines = 128;

constexpr int64_t windows_in(int64_t run_steps) {
  return (run_steps + window_steps - 1) / window_steps;
}

/// Calls `body(first, steps)` for each window. Each run is cut evenly.
template <class Panel, class Body>
HWY_INLINE void for_each_window(const Panel& panel, const Body& body) {
  const int64_t run = panel.skips.run_steps;
  for (int64_t start = 0; start < panel.depth; start += run) {
    for (int64_t window = 0, first = start; window < windows_in(run); ++window) {
      const int64_t steps = (start + run - first) / (windows_in(run) - window);
      body(first, steps);
      first += steps;
    }
  }
}

// Scratch holds the waiting sums, and then the masks as `[window][line]`.
inline constexpr int64_t waiting_bytes =
    most_waiting_lines * most_sparse_panels * sparse_panel_vectors * vector_bytes;

inline int64_t sparse_scratch_bytes(int64_t lines, int64_t depth, int64_t run_steps) {
  return waiting_bytes + depth / run_steps * windows_in(run_steps) * lines * 8;
}

HWY_INLINE uint64_t* masks_of(const Skips& skips) {
  return reinterpret_cast<uint64_t*>(skips.scratch + waiting_bytes);
}

// A word travels in a float's lanes, whatever it holds.
HWY_INLINE float word_at(const std::byte* source) {
  float word;
  std::memcpy(&word, source, sizeof(word));
  return word;
}

/// `SkippingKernel::list_steps`, for a panel whose offsets count so many bytes.
template <class Panel, int64_t Unit>
int64_t mark_steps(const Panel& panel) {
  const auto* const input = static_cast<const std::byte*>(panel.input);
  uint64_t* mask = masks_of(panel.skips);
  int64_t total = 0;
  for_each_window(panel, [&](int64_t first, int64_t steps) STRIDEWISE_INLINE {
    const std::byte* const window = input + panel.depth_offsets[first] * Unit;
    for (int64_t line = 0; line < panel.lines; ++line) {
      const std::byte* const words = window + panel.line_offsets[line] * Unit;
      uint64_t zeros = 0;
      const auto mark = [&](int64_t step) STRIDEWISE_INLINE {
        uint8_t bits[8] = {};
        const Integers values = load_bytes(integers, words + step * sizeof(float));
        hn::StoreMaskBits(integers, hn::Eq(values, hn::Zero(integers)), bits);
        zeros |= uint64_t{bits[0]} << step;
      };
      if (steps == window_steps) {
        repeat<window_steps / float_lanes>([&](int vector)
                                               STRIDEWISE_INLINE { mark(vector * float_lanes); });
      } else {
        cover(steps, float_lanes, mark);
      }
      *mask = ~zeros & (~uint64_t{0} >> (window_steps - steps));
      total += std::popcount(*mask++);
    }
  });
  return total;
}

/// `add(input, weights, sum)` multiplies one vector of words. `finish(line, sums)` gets each line's
/// sums once they are whole, and `announce(line)` comes a little before that.
template <int Panels, int64_t Unit, class Panel, class Add, class Announce, class Finish>
HWY_INLINE void multiply_sparse_lines(const Panel& panel, const Add& add, const Announce& announce,
                                      const Finish& finish) {
  constexpr int vectors = Panels * sparse_panel_vectors;
  constexpr int64_t lines_ahead = 2;
  const auto* const input = static_cast<const std::byte*>(panel.input);
  const auto* const weights = reinterpret_cast<const float*>(panel.weights);
  const int64_t panel_words = panel.skips.panel_words;
  const int64_t* const line_offsets = panel.line_offsets;

  const int64_t blocks = (panel.lines + most_waiting_lines - 1) / most_waiting_lines;
  const int64_t block_lines = (panel.lines + blocks - 1) / blocks;
  const int64_t fetched_steps = (window_steps + block_lines - 1) / block_lines;
  for (int64_t start = 0; start < panel.lines; start += block_lines) {
    const int64_t end = HWY_MIN(start + block_lines, panel.lines);
    const uint64_t* masks = masks_of(panel.skips);
    for_each_window(panel, [&](int64_t first, int64_t steps) STRIDEWISE_INLINE {
      const bool is_last = first + steps == panel.depth;
      const std::byte* const inputs = input + panel.depth_offsets[first] * Unit;
      const float* const window = weights + first * sparse_panel_filters;

      // The lines share the fetching of the next window.
      const float* upcoming = is_last ? reinterpret_cast<const float*>(panel.next_weights)
                                      : window + steps * sparse_panel_filters;
      int64_t unfetched = start == 0 ? window_steps : 0;

      auto* waiting = reinterpret_cast<float*>(panel.skips.scratch);
      for (int64_t line = start; line < end; ++line, waiting += vectors * float_lanes) {
        for (int64_t step = 0; step < fetched_steps && unfetched > 0; ++step, --unfetched) {
          repeat<Panels>([&](int number) STRIDEWISE_INLINE {
            __builtin_prefetch(upcoming + number * panel_words, 0, 2);
          });
          upcoming += sparse_panel_filters;
        }
        if (is_last) {
          announce(HWY_MIN(line + lines_ahead, end - 1));
        }

        Floats sums[vectors];
        repeat<vectors>([&](int vector) STRIDEWISE_INLINE {
          sums[vector] = first > 0 ? load_lanes(waiting + vector * float_lanes) : splat(0);
        });

        const std::byte* const words = pinned(inputs + line_offsets[line] * Unit);
        for (uint64_t needed = masks[line]; needed != 0; needed &= needed - 1) {
          const auto step = static_cast<int64_t>(hwy::Num0BitsBelowLS1Bit_Nonzero64(needed));
          const Floats value = splat(word_at(words + step * sizeof(float)));
          const float* taps = window + step * sparse_panel_filters;
          repeat<Panels>([&](int number) STRIDEWISE_INLINE {
            taps = pinned(taps);
            repeat<sparse_panel_vectors>([&](int half) STRIDEWISE_INLINE {
              Floats& sum = sums[number * sparse_panel_vectors + half];
              sum = add(value, load_lanes(taps + half * float_lanes), sum);
            });
            taps += panel_words;
          });
        }

        if (is_last) {
          finish(line, sums);
        } else {
          repeat<vectors>([&](int vector) STRIDEWISE_INLINE {
            store_lanes(sums[vector], waiting + vector * float_lanes);
          });
        }
      }
      masks += panel.lines;
    });
  }
}

}  // namespace
}  // namespace stridewise::kernels
