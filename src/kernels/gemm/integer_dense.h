// The integer kernel whose lanes are filters. Part of integer.cc.

#pragma once

#include <functional>

#include "kernels/simd/requantize.h"
#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

using WordProduct = Words (*)(Words sums, Words input, Words weights);

HWY_INLINE Words broadcast_word(const std::byte* source) {
  int32_t word;
  std::memcpy(&word, source, sizeof(word));
  return hn::Set(int32s, word);
}

template <WordProduct Multiply, int Vectors>
HWY_INLINE void add_to_row(Words (&sums)[Vectors], Words input, const Words (&taps)[Vectors]) {
  repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
    sums[vector] = Multiply(sums[vector], input, taps[vector]);
  });
}

#if HWY_TARGET == HWY_AVX2
// Zen 3 fills its ports better if both products come before both additions. The second overwrites
// the input, for want of a register.
#define STRIDEWISE_ADD_TO_ROW(product, multiply, add)                                            \
  template <>                                                                                    \
  HWY_INLINE void add_to_row<product>(Words(&sums)[2], Words input, const Words(&taps)[2]) {     \
    __m256i first;                                                                               \
    asm volatile(multiply " %4, %2, %3\n\t" multiply " %5, %2, %2\n\t" add " %3, %0, %0\n\t" add \
                          " %2, %1, %1"                                                          \
                 : "+x"(sums[0].raw), "+x"(sums[1].raw), "+&x"(input.raw), "=&x"(first)          \
                 : "x"(taps[0].raw), "x"(taps[1].raw));                                          \
  }
STRIDEWISE_ADD_TO_ROW(add_pairs, "vpmaddwd", "vpaddd")
STRIDEWISE_ADD_TO_ROW(add_short_quads, "vpmaddubsw", "vpaddw")
#undef STRIDEWISE_ADD_TO_ROW
#endif

/// A tile of pixels by vectors of filters. Its last row may lie past the last line, and repeat it.
template <int Rows, int Vectors>
class DenseTile {
 public:
  HWY_INLINE DenseTile(const IntegerPanel& panel, int64_t first_line)
      : panel_(panel), first_line_(first_line), last_line_(panel.lines - 1) {
    repeat<Rows>([&](int row) STRIDEWISE_INLINE {
      lines_[row] = pinned(panel.input + panel.line_offsets[line_of(row)]);
    });
  }

  template <class Body>
  HWY_INLINE void for_each(const Body& body) {
    repeat<Rows * Vectors>([&](int index) STRIDEWISE_INLINE {
      body(sums_[index / Vectors][index % Vectors], index / Vectors, index % Vectors);
    });
  }

  HWY_INLINE void start_from_bias() {
    for_each([&](Words& sum, int /*row*/, int vector)
                 STRIDEWISE_INLINE { sum = hn::LoadU(int32s, panel_.bias + vector * word_lanes); });
  }

  /// Multiplies the word at `offset` in each line, or a part of it and of each weight.
  template <WordProduct Multiply, class InputPart = std::identity, class WeightPart = std::identity>
  HWY_INLINE void add(int64_t offset, const std::byte* weights, const InputPart& input_part = {},
                      const WeightPart& weight_part = {}) {
    Words taps[Vectors];
    repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
      taps[vector] = weight_part(load_bytes(int32s, weights + vector * vector_bytes));
    });
    repeat<Rows>([&](int row) STRIDEWISE_INLINE {
      add_to_row<Multiply>(sums_[row], input_part(broadcast_word(lines_[row] + offset)), taps);
    });
  }

  HWY_INLINE void finish() {
    if (panel_.window_sums != nullptr) {
      for_each([&](Words& sum, int row, int vector) STRIDEWISE_INLINE {
        const Words window = hn::LoadU(int32s, panel_.window_sums + line_of(row) * word_lanes);
        const Words zero_points =
            hn::LoadU(int32s, panel_.weight_zero_points + vector * word_lanes);
        sum = hn::Sub(sum, hn::Mul(window, zero_points));
      });
    }

    // Copies, since a store of bytes might change the panel for all the compiler knows.
    std::byte* const output = panel_.output;
    const int64_t* const output_offsets = panel_.output_offsets;
    const int64_t length = panel_.length;
    const SumScales scales = panel_.epilogue.scales;
    if (panel_.epilogue.result == Result::quantized) {
      const Requantizer requantizer(panel_.epilogue);
      for_each([&](Words& sum, int /*row*/, int vector) STRIDEWISE_INLINE {
        sum = requantizer.round(Scaler::of_vector(scales, vector)(sum));
      });
      const auto place_of = [&](int row)
                                STRIDEWISE_INLINE { return output + output_offsets[line_of(row)]; };

      // Packing takes four vectors, which may as well be two rows.
      if constexpr (Vectors == 2 && Rows % 2 == 0) {
        if (HWY_LIKELY(length == Vectors * word_lanes)) {
          repeat<Rows / 2>([&](int pair) STRIDEWISE_INLINE {
            const Words(&upper)[2] = sums_[2 * pair];
            const Words(&lower)[2] = sums_[2 * pair + 1];
            const Bytes both =
                join_blocks<1>(requantizer.pack(upper[0], upper[1], lower[0], lower[1]));
            const hn::Half<hn::ScalableTag<uint8_t>> half;
            store_bytes(hn::LowerHalf(half, both), half, place_of(2 * pair));
            store_bytes(hn::UpperHalf(half, both), half, place_of(2 * pair + 1));
          });
          return;
        }
      }
      repeat<Rows>([&](int row) STRIDEWISE_INLINE {
        store_rounded<Vectors>(sums_[row], requantizer, place_of(row), length);
      });
    } else {
      if (HWY_UNLIKELY(panel_.epilogue.result == Result::floats)) {
        repeat<Rows>([&](int row) STRIDEWISE_INLINE { scale_sums<Vectors>(sums_[row], scales); });
      }
      repeat<Rows>([&](int row) STRIDEWISE_INLINE {
        store_sums<Vectors>(sums_[row], output + output_offsets[line_of(row)], length);
      });
    }
  }

 private:
  HWY_INLINE int64_t line_of(int row) const {
    return row < Rows - 1 ? first_line_ + row : HWY_MIN(first_line_ + row, last_line_);
  }

  const IntegerPanel& panel_;
  int64_t first_line_;
  int64_t last_line_;
  const std::byte* lines_[Rows];
  Words sums_[Rows][Vectors];
};

/// Calls `body(tile, first_line, rows)` for each tile. A few heights waste little, and keep the
/// code small.
template <int Rows, class Body>
HWY_INLINE void for_each_dense_tile(int64_t lines, const Body& body) {
  for (int64_t first = 0, tile = 0; first < lines; first += Rows, ++tile) {
    if (const int64_t left = HWY_MIN(lines - first, Rows); left == 1) {
      body(tile, first, std::integral_constant<int, 1>());
    } else {
      with_constant<Rows / 2>((left + 1) / 2, [&](auto pairs) STRIDEWISE_INLINE {
        body(tile, first, std::integral_constant<int, 2 * pairs>());
      });
    }
  }
}

template <WordProduct Multiply, int Rows, int Vectors>
HWY_NOINLINE void dense_tile(const IntegerPanel& panel, int64_t first_line,
                             const std::byte* upcoming) {
  DenseTile<Rows, Vectors> tile(panel, first_line);
  tile.start_from_bias();

  const std::byte* weights = panel.weights;
  for_each_step<(Rows > 4 && Vectors == panel_vectors)>(
      panel.depth_offsets, panel.depth, [&](int64_t offset) STRIDEWISE_INLINE {
        tile.template add<Multiply>(offset, weights);
        weights += Vectors * vector_bytes;

        __builtin_prefetch(upcoming, 0, 2);
        upcoming += vector_bytes;
      });
  tile.finish();
}

template <WordProduct Multiply>
void across_filters(const IntegerPanel& panel) {
  STRIDEWISE_DCHECK(panel.length > 0 && panel.length <= panel_vectors * word_lanes);
  STRIDEWISE_DCHECK(panel.window_sums == nullptr || panel.weight_zero_points != nullptr);
  STRIDEWISE_DCHECK(panel.epilogue.result == Result::sums ||
                    panel.epilogue.scales.factors != nullptr);
  with_constant<panel_vectors>((panel.length + word_lanes - 1) / word_lanes, [&](auto vectors) {
    for_each_dense_tile<vectors == 1 ? 8 : 6>(panel.lines, [&](int64_t tile, int64_t first,
                                                               auto rows) {
      // Each tile prefetches a vector of the next panel per step, until it has all come.
      dense_tile<Multiply, rows, vectors>(
          panel, first,
          tile < vectors ? panel.next_weights + tile * panel.depth * vector_bytes : panel.weights);
    });
  });
}

}  // namespace
}  // namespace stridewise::kernels
