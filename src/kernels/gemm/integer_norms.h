// Measures the operands of the kernel that short_sums.h describes. Part of integer.cc.

#pragma once

#include <array>
#include <bit>

#include "kernels/simd/requantize.h"
#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

#if HWY_TARGET == HWY_AVX2

inline constexpr int run_levels = std::bit_width(uint64_t{longest_short_run});

HWY_INLINE Shorts multiply_byte_pairs(Bytes unsigned_bytes, Bytes signed_bytes) {
  return Shorts{_mm256_maddubs_epi16(unsigned_bytes.raw, signed_bytes.raw)};
}

HWY_INLINE int32_t largest_lane(Words words) {
  return hn::GetLane(hn::MaxOfLanes(int32s, words));
}

/// `measure(step, squares)` writes the squared lengths of one step to `Vectors` vectors, and
/// returns those of some pairs, the longest among them.
template <int Vectors, class Measure>
HWY_INLINE RunNorms measure_runs(int64_t steps, const Measure& measure) {
  Words pairs = hn::Zero(int32s);
  Words peaks[run_levels];
  repeat<run_levels>([&](int level) STRIDEWISE_INLINE { peaks[level] = hn::Zero(int32s); });

  for (int64_t first = 0; first < steps; first += longest_short_run) {
    Words runs[longest_short_run][Vectors];
    int64_t count = HWY_MIN(steps - first, longest_short_run);
    for (int64_t step = 0; step < count; ++step) {
      pairs = hn::Max(pairs, measure(first + step, runs[step]));
    }

    // Neighbouring runs join to make those of the next level.
    repeat<run_levels>([&](int level) STRIDEWISE_INLINE {
      for (int64_t run = 0; run < count; run += 2) {
        repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
          const Words next = run + 1 < count ? runs[run + 1][vector] : hn::Zero(int32s);
          peaks[level] = hn::Max(peaks[level], hn::Max(runs[run][vector], next));
          runs[run / 2][vector] = hn::Add(runs[run][vector], next);
        });
      }
      count = (count + 1) / 2;
    });
  }

  RunNorms norms = {{largest_lane(pairs)}};
  repeat<run_levels>(
      [&](int level) STRIDEWISE_INLINE { norms.squares[1 + level] = largest_lane(peaks[level]); });
  return norms;
}

/// Lines past the last repeat it.
HWY_NOINLINE inline RunNorms measure_tile(const IntegerPanel& panel, int64_t first_line) {
  const std::byte* lines[ShortSums::tile_lines];
  repeat<ShortSums::tile_lines>([&](int row) STRIDEWISE_INLINE {
    lines[row] = panel.input + panel.line_offsets[HWY_MIN(first_line + row, panel.lines - 1)];
  });
  const Shorts zero_point = hn::Set(int16s, static_cast<int16_t>(panel.short_sums.zero_point));

  return measure_runs<2>(panel.depth, [&](int64_t step, Words* squares) STRIDEWISE_INLINE {
    Words longest = hn::Zero(int32s);
    const auto pairs_of = [&](int row) STRIDEWISE_INLINE {
      const hn::Half<hn::ScalableTag<uint8_t>> half;
      const auto bytes = load_bytes(half, lines[row] + panel.depth_offsets[step]);
      const Shorts centred = hn::Sub(hn::PromoteTo(int16s, bytes), zero_point);
      const Words pairs{_mm256_madd_epi16(centred.raw, centred.raw)};
      longest = hn::Max(longest, pairs);
      return pairs;
    };

    // A line's pairs go to its two lanes in turn, so its sums are of those an even number apart.
    const auto fold_lines = [&](int row) STRIDEWISE_INLINE {
      const __m256i first = pairs_of(row).raw;
      const __m256i second = pairs_of(row + 1).raw;
      return hn::Add(Words{_mm256_unpacklo_epi64(first, second)},
                     Words{_mm256_unpackhi_epi64(first, second)});
    };
    const auto fold_halves = [](Words first, Words second) STRIDEWISE_INLINE {
      return hn::Add(hn::ConcatUpperLower(int32s, second, first),
                     hn::ConcatLowerUpper(int32s, second, first));
    };
    squares[0] = fold_halves(fold_lines(0), fold_lines(2));
    squares[1] = fold_halves(fold_lines(4), hn::Zero(int32s));
    return longest;
  });
}

/// Measures a panel by the magnitudes that `part` gives for its weights.
template <class Part>
HWY_INLINE RunNorms measure_panel(const std::byte* words, int64_t steps, int64_t columns,
                                  const Part& part) {
  constexpr int most_vectors = 2;
  return measure_runs<2 * most_vectors>(steps, [&](int64_t step, Words* squares) STRIDEWISE_INLINE {
    Words longest = hn::Zero(int32s);
    repeat<2 * most_vectors>([&](int index) STRIDEWISE_INLINE { squares[index] = longest; });
    for (int64_t word = step * short_step_words; word < (step + 1) * short_step_words; ++word) {
      for (int64_t vector = 0; vector * word_lanes < columns; ++vector) {
        // Negated, even 128 fits a signed byte, and the square of a pair fits int16.
        const Bytes magnitudes =
            part(load_bytes(uint8s, words + 4 * word * columns + vector * vector_bytes));
        const Shorts negated =
            multiply_byte_pairs(magnitudes, hn::Sub(hn::Zero(uint8s), magnitudes));
        const Words halves[] = {hn::ShiftLeft<16>(hn::BitCast(int32s, negated)),
                                hn::BitCast(int32s, negated)};
        repeat<2>([&](int half) STRIDEWISE_INLINE {
          const Words square = hn::Neg(hn::ShiftRight<16>(halves[half]));
          squares[2 * vector + half] = hn::Add(squares[2 * vector + half], square);
          longest = hn::Max(longest, square);
        });
      }
    }
    return longest;
  });
}

inline WeightNorms measure_weights(const std::byte* words, int64_t steps, int64_t columns) {
  const auto magnitudes_of = [](Bytes weights)
                                 STRIDEWISE_INLINE { return Bytes{_mm256_abs_epi8(weights.raw)}; };
  Shorts pair_sums = hn::Zero(int16s);
  const auto of_sign = [&](bool is_negative) STRIDEWISE_INLINE {
    const RunNorms norms =
        measure_panel(words, steps, columns, [&](Bytes weights) STRIDEWISE_INLINE {
          const auto has_sign = hn::TestBit(
              hn::Xor(weights, hn::Set(uint8s, is_negative ? 0 : 0x80)), hn::Set(uint8s, 0x80));
          const Bytes magnitudes = hn::IfThenElseZero(has_sign, magnitudes_of(weights));
          pair_sums = hn::Max(pair_sums, multiply_byte_pairs(magnitudes, hn::Set(uint8s, 1)));
          return magnitudes;
        });
    return hn::Load(int32s, norms.squares);
  };

  WeightNorms norms = {measure_panel(words, steps, columns, magnitudes_of), {}, 0};
  hn::Store(hn::Max(of_sign(false), of_sign(true)), int32s, norms.of_one_sign.squares);
  norms.pair_sum = hn::GetLane(hn::MaxOfLanes(int16s, pair_sums));
  return norms;
}

/// The longest input that a panel of weights is safe with.
class NormLimits {
 public:
  HWY_INLINE explicit NormLimits(const ShortSums& given) {
    const WeightNorms& weights = *given.weights;
    const RunNorms& runs = given.zero_point == 0 ? weights.of_one_sign : weights.whole;
    const auto limit = [](int32_t room, int32_t square) {
      return room < 0 ? -1 : room * room / HWY_MAX(square, 1);
    };

    RunNorms limits = {{-1, -1, -1, -1, -1, -1, -1, -1}};
    repeat<run_levels>([&](int level) STRIDEWISE_INLINE {
      limits.squares[1 + level] = limit(INT16_MAX, runs.squares[1 + level]);
    });

    // The instruction sees the input with its zero point, which takes up some of the room.
    limits.squares[0] = 255 * weights.pair_sum <= INT16_MAX
                            ? INT32_MAX
                            : limit(INT16_MAX - given.zero_point * weights.pair_sum,
                                    weights.of_one_sign.squares[0]);
    limits_ = hn::Load(int32s, limits.squares);
  }

  /// 0 if a pair might saturate. Otherwise 1, and one more for each level of runs that is safe.
  HWY_INLINE int safety_of(const RunNorms& input) const {
    const auto exceeds = hn::Gt(hn::Load(int32s, input.squares), limits_);
    return static_cast<int>(hn::FindFirstTrue(int32s, exceeds));
  }

 private:
  Words limits_;
};

/// The scratch starts with these, one for each tile.
HWY_INLINE RunNorms* tile_norms_of(const IntegerPanel& panel) {
  return reinterpret_cast<RunNorms*>(panel.short_sums.scratch);
}

/// That of two tiles, which stand for all.
HWY_NOINLINE inline std::array<int, 2> sample_safety(const IntegerPanel& panel) {
  const NormLimits limits(panel.short_sums);
  return {limits.safety_of(measure_tile(panel, panel.lines / 3)),
          limits.safety_of(measure_tile(panel, 2 * panel.lines / 3))};
}

inline void measure_input(const IntegerPanel& panel) {
  constexpr RunNorms unknown = {{INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX}};
  const int64_t tiles = (panel.lines + ShortSums::tile_lines - 1) / ShortSums::tile_lines;

  // An input that would gain nothing pays next to nothing. Where every pair is safe, runs of one
  // step gain less than measuring costs.
  const auto gains = [&] {
    const auto [first, second] = sample_safety(panel);
    return HWY_MAX(first, second) > 2 * NormLimits(panel.short_sums).safety_of(unknown);
  };
  const bool is_worthwhile = tiles < 12 || gains();
  for (int64_t tile = 0; tile < tiles; ++tile) {
    tile_norms_of(panel)[tile] =
        is_worthwhile ? measure_tile(panel, tile * ShortSums::tile_lines) : unknown;
  }
}

#endif

}  // namespace
}  // namespace stridewise::kernels
