// Skips zeros in tiles of one or two lines, for floats and integers alike.
//
// More lines are seldom all zero at once. So few lines load weights for almost every product, which
// only the first-level cache can keep up with. The depth is therefore cut into *windows* whose
// weights it holds, and all the tiles pass one window before the next. A line has a mask for each
// window, with a bit for each step that is not zero:
//
//     input   0  0  7  0  2  5  0 ...
//     mask    0b...0110100              steps 2, 4 and 5
//
// Two lines can be *joined*, with one mask for the steps that either needs. They then load each
// weight once, but skip less: if half of each is zero, only a quarter.
//
// Between windows the sums wait in scratch as they are, so the cut changes no rounding.
//
// A *form* says how the operands lie and how they are multiplied. `WordForm` shows its members.

#pragma once

#include <bit>
#include <cstring>

#include "kernels/gemm/skipping.h"
#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

inline constexpr int64_t window_steps = 64;

// Eight sums hide the latency of their products. On AVX2 one line takes that many from up to six
// panels. On AVX-512 the cache holds a window of only one or two panels, so two lines share them.
inline constexpr int sparse_tile_lines = vector_bytes == 64 ? 2 : 1;
inline constexpr int most_sparse_panels = vector_bytes == 64 ? 2 : 6;
inline constexpr int64_t sparse_panel_filters = panel_vectors * float_lanes;
inline constexpr int64_t panel_window_bytes = window_steps * panel_vectors * vector_bytes;

/// Calls `body(panels, vectors)` with the constants for so many filters. On AVX-512 a panel may
/// have only three vectors.
template <int LeastPanels, class Body>
HWY_INLINE void with_sparse_panels(int64_t filters, const Body& body) {
  const int64_t count = (filters + sparse_panel_filters - 1) / sparse_panel_filters;
  with_constant<most_sparse_panels>(count, [&](auto wanted) {
    constexpr std::integral_constant<int, HWY_MAX(wanted, LeastPanels)> panels;
    if constexpr (panel_vectors > 3) {
      if (filters <= panels * 3 * float_lanes) {
        return body(panels, std::integral_constant<int, 3>());
      }
    }
    body(panels, std::integral_constant<int, panel_vectors>());
  });
}

// Enough to repay fetching a window, and few enough that their sums stay in the second level.
inline constexpr int64_t most_waiting_lines = 128;

/// Where a window's weights lie, in floats or words.
struct WindowWeights {
  const float* first;
  int64_t step_pitch;
  int64_t panel_pitch;
};

/// A step is a word, and the weights are read as they are packed.
template <auto Multiply, int64_t OffsetBytes>
struct WordForm {
  /// What a panel's offsets count, and how many steps of the input follow each depth offset.
  static constexpr int64_t offset_bytes = OffsetBytes;
  static constexpr int64_t steps_per_offset = 1;

  /// Of the input.
  using Step = int32_t;

  static HWY_INLINE Floats broadcast(const std::byte* step) {
    float value;
    std::memcpy(&value, step, sizeof(value));
    return splat(value);
  }

  static HWY_INLINE Floats add(Floats input, Floats weights, Floats sum) {
    return Multiply(input, weights, sum);
  }

  /// `packed` is the window in the first panel.
  template <int Panels, int Vectors>
  static HWY_INLINE WindowWeights open(const float* packed, int64_t /*steps*/, const Skips& skips) {
    return {packed, Vectors * float_lanes, skips.panel_words};
  }
};

template <class Form>
constexpr int64_t windows_in(int64_t run_offsets) {
  return (run_offsets * Form::steps_per_offset + window_steps - 1) / window_steps;
}

/// Calls `body(first, count)` with the depth offsets of each window. Each run is cut evenly.
template <class Form, class Panel, class Body>
HWY_INLINE void for_each_window(const Panel& panel, const Body& body) {
  const int64_t run = panel.skips.run_steps;
  const int64_t windows = windows_in<Form>(run);
  for (int64_t start = 0; start < panel.depth; start += run) {
    for (int64_t window = 0, first = start; window < windows; ++window) {
      const int64_t count = (start + run - first) / (windows - window);
      body(first, count);
      first += count;
    }
  }
}

// Scratch holds the waiting sums, room for a window's weights, and the masks as `[window][line]`.
inline constexpr int64_t widest_line_bytes = most_sparse_panels * panel_vectors * vector_bytes;
inline constexpr int64_t window_start = most_waiting_lines * widest_line_bytes;

template <class Form>
inline constexpr int64_t masks_start = window_start + (Form::steps_per_offset > 1
                                                           ? window_steps * widest_line_bytes
                                                           : 0);

template <class Form>
int64_t sparse_scratch_bytes(int64_t lines, int64_t depth, int64_t run_steps) {
  return masks_start<Form> + depth / run_steps * windows_in<Form>(run_steps) * lines * 8;
}

template <class Form>
HWY_INLINE uint64_t* masks_of(const Skips& skips) {
  return reinterpret_cast<uint64_t*>(skips.scratch + masks_start<Form>);
}

/// A bit for each of a window's `steps` at which any of the lines is not zero.
template <class Step, int Lines>
HWY_INLINE uint64_t mask_of(const std::byte* const (&lines)[Lines], int64_t steps) {
  using Tag = hn::ScalableTag<Step>;
  constexpr int64_t lanes = lanes_of<Tag>;
  using Bits = std::conditional_t<(lanes > 8), uint16_t, uint8_t>;
  uint64_t zeros = 0;
  const auto mark = [&](int64_t step) STRIDEWISE_INLINE {
    auto values = hn::Zero(Tag());
    repeat<Lines>([&](int row) STRIDEWISE_INLINE {
      values = hn::Or(values, load_bytes(Tag(), lines[row] + step * sizeof(Step)));
    });
    uint8_t bytes[8] = {};
    hn::StoreMaskBits(Tag(), hn::Eq(values, hn::Zero(Tag())), bytes);
    Bits bits;
    std::memcpy(&bits, bytes, sizeof(bits));
    zeros |= uint64_t{bits} << step;
  };
  if (steps == window_steps) {
    repeat<window_steps / lanes>([&](int vector) STRIDEWISE_INLINE { mark(vector * lanes); });
  } else {
    cover(steps, lanes, mark);
  }
  return ~zeros & (~uint64_t{0} >> (window_steps - steps));
}

/// `Joined` lines at a time have a mask, in the place of the first.
template <class Form, int Joined, class Panel>
int64_t mark_lines(const Panel& panel) {
  const auto* const input = static_cast<const std::byte*>(panel.input);
  const int64_t* const line_offsets = panel.line_offsets;
  const int64_t lines = panel.lines;
  uint64_t* masks = masks_of<Form>(panel.skips);
  int64_t total = 0;
  for_each_window<Form>(panel, [&](int64_t first, int64_t count) STRIDEWISE_INLINE {
    const std::byte* const window = input + panel.depth_offsets[first] * Form::offset_bytes;
    for (int64_t line = 0; line < lines; line += Joined) {
      const std::byte* words[Joined];
      repeat<Joined>([&](int row) STRIDEWISE_INLINE {
        const int64_t existing = row == 0 ? line : HWY_MIN(line + row, lines - 1);
        words[row] = window + line_offsets[existing] * Form::offset_bytes;
      });
      masks[line] = mask_of<typename Form::Step>(words, count * Form::steps_per_offset);
      total += std::popcount(masks[line]);
    }
    masks += lines;
  });
  return total * Joined;
}

/// `SkippingKernel::list_steps`.
template <class Form, class Panel>
int64_t mark_steps(const Panel& panel) {
  return panel.skips.joins_lines ? mark_lines<Form, sparse_tile_lines>(panel)
                                 : mark_lines<Form, 1>(panel);
}

/// Takes the first step out of `needed`, and adds its products to the sums of `Lines` lines.
template <class Form, int Panels, int Vectors, int Lines>
HWY_INLINE void add_next_step(const std::byte* const* inputs, uint64_t& needed,
                              const WindowWeights& window, Floats* sums) {
  const auto step = static_cast<int64_t>(hwy::Num0BitsBelowLS1Bit_Nonzero64(needed));
  needed &= needed - 1;
  Floats values[Lines];
  repeat<Lines>([&](int row) STRIDEWISE_INLINE {
    values[row] = Form::broadcast(inputs[row] + step * sizeof(typename Form::Step));
  });

  const float* taps = window.first + step * window.step_pitch;
  repeat<Panels>([&](int number) STRIDEWISE_INLINE {
    taps = __builtin_constant_p(window.panel_pitch) ? taps : pinned(taps);
    repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
      const Floats tap = load_lanes(taps + vector * float_lanes);
      repeat<Lines>([&](int row) STRIDEWISE_INLINE {
        Floats& sum = sums[(row * Panels + number) * Vectors + vector];
        sum = Form::add(values[row], tap, sum);
      });
    });
    taps += window.panel_pitch;
  });
}

/// Adds one window's products to the sums of a tile's lines, which share a mask.
template <class Form, int Panels, int Vectors, int Lines>
HWY_INLINE void add_window(const std::byte* const (&inputs)[Lines], uint64_t needed,
                           const WindowWeights& window, Floats* sums) {
  while (needed != 0) {
    add_next_step<Form, Panels, Vectors, Lines>(inputs, needed, window, sums);
  }
}

/// The same for two lines with a mask each. They take turns, to hide each other's latency.
template <class Form, int Panels, int Vectors>
HWY_INLINE void add_window(const std::byte* const* inputs, uint64_t upper, uint64_t lower,
                           const WindowWeights& window, Floats* sums) {
  const auto advance = [&](int row, uint64_t& needed) STRIDEWISE_INLINE {
    add_next_step<Form, Panels, Vectors, 1>(inputs + row, needed, window,
                                            sums + row * Panels * Vectors);
  };
  while (upper != 0 && lower != 0) {
    advance(0, upper);
    advance(1, lower);
  }
  while (upper != 0) {
    advance(0, upper);
  }
  while (lower != 0) {
    advance(1, lower);
  }
}

/// `finish(lines, sums)` gets a tile's sums once they are whole, as `[line][panel][vector]`. Its
/// last line may be a repeat. `announce(line)` comes a little before that.
template <class Form, int Panels, int Vectors, class Panel, class Announce, class Finish>
HWY_INLINE void multiply_sparse_lines(const Panel& panel, const Announce& announce,
                                      const Finish& finish) {
  constexpr int rows = sparse_tile_lines;
  constexpr int vectors = rows * Panels * Vectors;
  constexpr int64_t lines_ahead = 2;
  constexpr int64_t line_words = 16;
  constexpr int64_t step_bytes = sizeof(typename Form::Step);
  constexpr int64_t offset_words = Form::steps_per_offset * step_bytes / 4 * Vectors * float_lanes;
  constexpr int64_t window_cache_lines =
      window_steps / Form::steps_per_offset * offset_words / line_words;
  const auto* const input = static_cast<const std::byte*>(panel.input);
  const auto* const weights = reinterpret_cast<const float*>(panel.weights);
  const int64_t panel_words = panel.skips.panel_words;
  const int64_t* const line_offsets = panel.line_offsets;

  const int64_t blocks = (panel.lines + most_waiting_lines - 1) / most_waiting_lines;
  const int64_t block_tiles = (panel.lines + blocks * rows - 1) / (blocks * rows);
  const int64_t fetched_lines = (window_cache_lines + block_tiles - 1) / block_tiles;
  for (int64_t start = 0; start < panel.lines; start += block_tiles * rows) {
    const int64_t end = HWY_MIN(start + block_tiles * rows, panel.lines);
    const uint64_t* masks = masks_of<Form>(panel.skips);
    for_each_window<Form>(panel, [&](int64_t first, int64_t count) STRIDEWISE_INLINE {
      const bool is_last = first + count == panel.depth;
      const std::byte* const words = input + panel.depth_offsets[first] * Form::offset_bytes;
      const float* const packed = weights + first * offset_words;
      const WindowWeights window =
          Form::template open<Panels, Vectors>(packed, count * Form::steps_per_offset, panel.skips);

      // The tiles share the fetching of the next window.
      const float* upcoming = is_last ? reinterpret_cast<const float*>(panel.next_weights)
                                      : packed + count * offset_words;
      int64_t unfetched = start == 0 ? window_cache_lines : 0;

      auto* waiting = reinterpret_cast<float*>(panel.skips.scratch);
      for (int64_t line = start; line < end; line += rows, waiting += vectors * float_lanes) {
        for (int64_t step = 0; step < fetched_lines && unfetched > 0; ++step, --unfetched) {
          repeat<Panels>([&](int number) STRIDEWISE_INLINE {
            __builtin_prefetch(upcoming + number * panel_words, 0, 2);
          });
          upcoming += line_words;
        }

        int64_t lines[rows];
        const std::byte* inputs[rows];
        repeat<rows>([&](int row) STRIDEWISE_INLINE {
          lines[row] = row == 0 ? line : HWY_MIN(line + row, end - 1);
          inputs[row] = pinned(words + line_offsets[lines[row]] * Form::offset_bytes);
          if (is_last) {
            announce(HWY_MIN(line + row + lines_ahead, end - 1));
          }
        });

        Floats sums[vectors];
        repeat<vectors>([&](int vector) STRIDEWISE_INLINE {
          sums[vector] = first > 0 ? load_lanes(waiting + vector * float_lanes) : splat(0);
        });
        if (rows == 1 || panel.skips.joins_lines) {
          add_window<Form, Panels, Vectors>(inputs, masks[line], window, sums);
        } else if constexpr (rows == 2) {
          add_window<Form, Panels, Vectors>(inputs, masks[line], masks[lines[1]], window, sums);
        }

        if (is_last) {
          finish(lines, sums);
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
