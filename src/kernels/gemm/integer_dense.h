// The integer kernel whose lanes are filters. Part of integer.cc.

#pragma once

#include "kernels/simd/requantize.h"
#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

// Six rows of this many sums, their weights and a word of input fill the registers.
inline constexpr int panel_vectors = vector_registers / 8;

using WordProduct = Words (*)(Words sums, Words input, Words weights);

HWY_INLINE Words broadcast_word(const std::byte* source) {
  int32_t word;
  std::memcpy(&word, source, sizeof(word));
  return hn::Set(int32s, word);
}

/// A tile of pixels by vectors of filters. Rows past the last line repeat it.
template <WordProduct Multiply, int Rows, int Vectors>
HWY_NOINLINE void dense_tile(const IntegerPanel& panel, int64_t first_line,
                             const std::byte* upcoming) {
  const int64_t last_line = panel.lines - 1;
  const auto line_of = [&](int row)
                           STRIDEWISE_INLINE { return HWY_MIN(first_line + row, last_line); };

  const std::byte* lines[Rows];
  Words sums[Rows][Vectors];
  const auto for_each_sum = [&](const auto& body) STRIDEWISE_INLINE {
    repeat<Rows * Vectors>([&](int index) STRIDEWISE_INLINE {
      body(sums[index / Vectors][index % Vectors], index / Vectors, index % Vectors);
    });
  };

  repeat<Rows>([&](int row) STRIDEWISE_INLINE {
    lines[row] = pinned(panel.input + panel.line_offsets[line_of(row)]);
  });
  for_each_sum([&](Words& sum, int /*row*/, int vector) STRIDEWISE_INLINE {
    sum = hn::LoadU(int32s, panel.bias + vector * word_lanes);
  });

  const std::byte* weights = panel.weights;
  for_each_step<(Rows > 4 && Vectors == panel_vectors)>(
      panel.depth_offsets, panel.depth, [&](int64_t offset) STRIDEWISE_INLINE {
        Words taps[Vectors];
        repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
          taps[vector] = load_bytes(int32s, weights + vector * vector_bytes);
        });
        weights += Vectors * vector_bytes;

        __builtin_prefetch(upcoming, 0, 2);
        upcoming += vector_bytes;

        for_each_sum([&](Words& sum, int row, int vector) STRIDEWISE_INLINE {
          sum = Multiply(sum, broadcast_word(lines[row] + offset), taps[vector]);
        });
      });

  if (panel.window_sums != nullptr) {
    for_each_sum([&](Words& sum, int row, int vector) STRIDEWISE_INLINE {
      const Words window = hn::LoadU(int32s, panel.window_sums + line_of(row) * word_lanes);
      const Words zero_points = hn::LoadU(int32s, panel.weight_zero_points + vector * word_lanes);
      sum = hn::Sub(sum, hn::Mul(window, zero_points));
    });
  }

  // Copies, since a store of bytes might change the panel for all the compiler knows.
  std::byte* const output = panel.output;
  const int64_t* const output_offsets = panel.output_offsets;
  const int64_t length = panel.length;
  const SumScales scales = panel.epilogue.scales;
  if (panel.epilogue.result == Result::quantized) {
    const Requantizer requantizer(panel.epilogue);
    repeat<Rows>([&](int row) STRIDEWISE_INLINE {
      store_quantized<Vectors>(sums[row], requantizer, scales,
                               output + output_offsets[line_of(row)], length);
    });
  } else {
    if (HWY_UNLIKELY(panel.epilogue.result == Result::floats)) {
      repeat<Rows>([&](int row) STRIDEWISE_INLINE { scale_sums<Vectors>(sums[row], scales); });
    }
    repeat<Rows>([&](int row) STRIDEWISE_INLINE {
      store_sums<Vectors>(sums[row], output + output_offsets[line_of(row)], length);
    });
  }
}

template <WordProduct Multiply>
void across_filters(const IntegerPanel& panel) {
  STRIDEWISE_DCHECK(panel.length > 0 && panel.length <= panel_vectors * word_lanes);
  STRIDEWISE_DCHECK(panel.window_sums == nullptr || panel.weight_zero_points != nullptr);
  STRIDEWISE_DCHECK(panel.epilogue.result == Result::sums ||
                    panel.epilogue.scales.factors != nullptr);
  with_constant<panel_vectors>((panel.length + word_lanes - 1) / word_lanes, [&](auto vectors) {
    constexpr int most_rows = vectors == 1 ? 8 : 6;
    for (int64_t first = 0, tile = 0; first < panel.lines; first += most_rows, ++tile) {
      // Each tile prefetches a vector of the next panel per step, until it has all come.
      const std::byte* upcoming =
          tile < vectors ? panel.next_weights + tile * panel.depth * vector_bytes : panel.weights;

      // Four heights waste little, and keep the code small.
      const int64_t left = panel.lines - first;
      const auto run = left > 4   ? dense_tile<Multiply, most_rows, vectors>
                       : left > 2 ? dense_tile<Multiply, 4, vectors>
                       : left > 1 ? dense_tile<Multiply, 2, vectors>
                                  : dense_tile<Multiply, 1, vectors>;
      run(panel, first, upcoming);
    }
  });
}

}  // namespace
}  // namespace stridewise::kernels
