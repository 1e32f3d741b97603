// The kernel that short_sums.h describes. Part of integer.cc.

#pragma once

#include <optional>

#include "kernels/gemm/integer_dense.h"
#include "kernels/gemm/integer_norms.h"

namespace stridewise::kernels {
namespace {

#if HWY_TARGET == HWY_AVX2

/// Its mask stays in memory, for want of a register.
HWY_INLINE Words even_bytes(Words words) {
  HWY_ALIGN static constexpr int64_t mask[] = {0xFF00FF00FF00FF, 0xFF00FF00FF00FF, 0xFF00FF00FF00FF,
                                               0xFF00FF00FF00FF};
  asm("vpand %1, %0, %0" : "+x"(words.raw) : "m"(mask));
  return words;
}

/// `totals` plus both halves of each word. It is assembly for the reason that `add_pairs` is.
HWY_INLINE Words add_halves(const Words& totals, Words halves) {
  asm volatile("vpmaddwd %2, %0, %0\n\tvpaddd %1, %0, %0"
               : "+x"(halves.raw)
               : "m"(totals), "x"(hn::Set(int32s, 0x0001'0001).raw));
  return halves;
}

/// The products of the weights with the input's zero point. They would soon overflow int16, so a
/// run starts from minus its share of them, and wraps round to the small sum that the norms bound.
template <int Vectors>
struct ZeroPointProducts {
  HWY_INLINE explicit ZeroPointProducts(const IntegerPanel& panel) {
    repeat<Vectors>([&](int vector) STRIDEWISE_INLINE { totals[vector] = hn::Zero(int32s); });
    if (panel.short_sums.zero_point == 0) {
      return;
    }

    const int64_t tiles = (panel.lines + ShortSums::tile_lines - 1) / ShortSums::tile_lines;
    before = reinterpret_cast<Shorts*>(tile_norms_of(panel) + tiles);
    const Shorts zero_point = hn::Set(int16s, static_cast<int16_t>(panel.short_sums.zero_point));
    repeat<Vectors>([&](int vector) STRIDEWISE_INLINE { before[vector] = hn::Zero(int16s); });

    const std::byte* weights = panel.weights;
    for (int64_t step = 0; step < panel.depth; ++step) {
      repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
        Words sums = hn::Zero(int32s);
        repeat<short_step_words>([&](int word) STRIDEWISE_INLINE {
          sums = add_short_quads(
              sums, hn::Set(int32s, 0x0101'0101),
              load_bytes(int32s, weights + (word * Vectors + vector) * vector_bytes));
        });
        totals[vector] = add_pairs(totals[vector], sums, hn::BitCast(int32s, zero_point));
        before[(step + 1) * Vectors + vector] = hn::Add(
            before[step * Vectors + vector], hn::Mul(hn::BitCast(int16s, sums), zero_point));
      });
      weights += short_step_words * Vectors * vector_bytes;
    }
  }

  HWY_INLINE Words start_of_run(int64_t first, int64_t end, int vector) const {
    return before == nullptr ? hn::Zero(int32s)
                             : hn::BitCast(int32s, hn::Sub(before[first * Vectors + vector],
                                                           before[end * Vectors + vector]));
  }

  Shorts* before = nullptr;  // By `[step][vector]`: their sums up to each step, modulo 2^16.

  // The bias has these taken off already, so runs that leave them out must put them back.
  Words totals[Vectors];
};

template <int Rows, int Vectors>
class ShortTile {
 public:
  HWY_INLINE ShortTile(const IntegerPanel& panel, int64_t first_line, const std::byte* upcoming)
      : panel_(panel), tile_(panel, first_line), weights_(panel.weights), upcoming_(upcoming) {}

  /// For any operands: the even bytes as int16, and then the odd ones.
  HWY_INLINE void multiply_widened() {
    const auto halves = [](Words words) STRIDEWISE_INLINE {
      return hn::BitCast(hn::ScalableTag<uint16_t>(), words);
    };
    const auto high_bytes = [](auto lanes) STRIDEWISE_INLINE {
      return hn::BitCast(int32s, hn::ShiftRight<8>(lanes));
    };

    tile_.start_from_bias();
    for_each_word<false>(0, panel_.depth, [&](int64_t offset) STRIDEWISE_INLINE {
      tile_.template add<add_pairs>(
          offset, weights_, [](Words input) STRIDEWISE_INLINE { return even_bytes(input); },
          [&](Words taps) STRIDEWISE_INLINE {
            return high_bytes(hn::ShiftLeft<8>(hn::BitCast(int16s, taps)));
          });
      asm volatile("" ::: "memory");  // Keeping the words for the odd bytes would spill the sums.
      tile_.template add<add_pairs>(
          offset, weights_,
          [&](Words input) STRIDEWISE_INLINE { return high_bytes(halves(input)); },
          [&](Words taps) STRIDEWISE_INLINE { return high_bytes(hn::BitCast(int16s, taps)); });
    });
  }

  /// For pairs that cannot saturate.
  HWY_INLINE void multiply_pairs() {
    tile_.start_from_bias();
    for_each_word<true>(0, panel_.depth, [&](int64_t offset) STRIDEWISE_INLINE {
      tile_.template add<add_small_quads>(offset, weights_);
    });
  }

  /// For runs of so many steps that cannot overflow either. The int32 sums wait on the stack.
  HWY_INLINE void multiply_runs(int64_t run, const ZeroPointProducts<Vectors>& products) {
    Words waiting[Rows * Vectors];
    Words* const totals = pinned(waiting);
    tile_.start_from_bias();
    tile_.for_each([&](Words& sum, int row, int vector) STRIDEWISE_INLINE {
      totals[row * Vectors + vector] = hn::Add(sum, products.totals[vector]);
    });

    for (int64_t first = 0;; first += run) {
      const int64_t end = HWY_MIN(first + run, panel_.depth);
      tile_.for_each([&](Words& sum, int /*row*/, int vector)
                         STRIDEWISE_INLINE { sum = products.start_of_run(first, end, vector); });
      for_each_word<true>(first, end, [&](int64_t offset) STRIDEWISE_INLINE {
        tile_.template add<add_short_quads>(offset, weights_);
      });
      tile_.for_each([&](Words& sum, int row, int vector) STRIDEWISE_INLINE {
        sum = add_halves(totals[row * Vectors + vector], sum);
      });
      if (end == panel_.depth) {
        return;
      }
      tile_.for_each([&](Words& sum, int row, int vector)
                         STRIDEWISE_INLINE { totals[row * Vectors + vector] = sum; });
    }
  }

  HWY_INLINE void finish() { tile_.finish(); }

 private:
  template <bool Unrolls, class Body>
  HWY_INLINE void for_each_word(int64_t first_step, int64_t end_step, const Body& body) {
    const int64_t* offset = panel_.depth_offsets + first_step;
    const int64_t* const end = panel_.depth_offsets + end_step;
    do {
      __builtin_prefetch(upcoming_, 0, 2);
      upcoming_ += 2 * vector_bytes;
      const auto take = [&](int64_t word) STRIDEWISE_INLINE {
        body(word);
        weights_ += Vectors * vector_bytes;
      };
      if constexpr (const int64_t start = *offset; Unrolls) {
        repeat<short_step_words>([&](int word) STRIDEWISE_INLINE { take(start + 4 * word); });
      } else {
        for (int64_t word = start; word != start + 4 * short_step_words; word += 4) {
          take(word);
        }
      }
    } while (++offset != end);
  }

  const IntegerPanel& panel_;
  DenseTile<Rows, Vectors> tile_;
  const std::byte* weights_;
  const std::byte* upcoming_;
};

// Each arithmetic has a function of its own. In a shared one, GCC would spill sums.
template <int Rows, int Vectors, class Multiply>
HWY_NOINLINE void short_tile(const IntegerPanel& panel, int64_t first_line,
                             const std::byte* upcoming, const Multiply& multiply) {
  ShortTile<Rows, Vectors> tile(panel, first_line, upcoming);
  multiply(tile);
  tile.finish();
}

inline void multiply_short(const IntegerPanel& panel) {
  STRIDEWISE_DCHECK(panel.depth > 0 && panel.window_sums == nullptr);
  with_constant<panel_vectors>((panel.length + word_lanes - 1) / word_lanes, [&](auto vectors) {
    const NormLimits limits(panel.short_sums);
    std::optional<ZeroPointProducts<vectors>> products;
    for_each_dense_tile<ShortSums::tile_lines>(
        panel.lines, [&](int64_t tile, int64_t first, auto rows) {
          // Each tile prefetches a cache line of the next panel per step, until it has all come.
          const std::byte* const upcoming =
              tile < 2 * vectors ? panel.next_weights + tile * panel.depth * 2 * vector_bytes
                                 : panel.weights;
          const auto run = [&](const auto& multiply) {
            short_tile<rows, vectors>(panel, first, upcoming, multiply);
          };
          if (const int safety = limits.safety_of(tile_norms_of(panel)[tile]); safety >= 2) {
            if (!products) {
              products.emplace(panel);
            }
            run([&](auto& sums)
                    STRIDEWISE_INLINE { sums.multiply_runs(1 << (safety - 2), *products); });
          } else if (safety == 1) {
            run([](auto& sums) STRIDEWISE_INLINE { sums.multiply_pairs(); });
          } else {
            run([](auto& sums) STRIDEWISE_INLINE { sums.multiply_widened(); });
          }
        });
  });
}

inline double share_of_time(const IntegerPanel& panel) {
  // Roughly, on Zen 3.
  constexpr double by_safety[2 + run_levels] = {1.2, 0.85, 0.8, 0.7, 0.62, 0.58, 0.56};
  const auto [first, second] = sample_safety(panel);
  return (by_safety[first] + by_safety[second]) / 2;
}

inline constexpr ShortSumMeasures short_sum_measures = {measure_weights, measure_input,
                                                        share_of_time};
inline constexpr IntegerKernel short_sums_kernel = {
    .run = multiply_short, .step_words = short_step_words, .measures = &short_sum_measures};
#else
inline constexpr IntegerKernel short_sums_kernel = {};
#endif

}  // namespace
}  // namespace stridewise::kernels
