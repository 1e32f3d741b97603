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

/// Measures one vector of a panel's columns, in the parts of each weight that `part` keeps.
template <class Part>
HWY_INLINE RunNorms measure_columns(const std::byte* words, int64_t steps, int64_t word_pitch,
                                    const Part& part, Words& pair_sums) {
  const auto add_halves = [](Shorts halves, Words* sums) STRIDEWISE_INLINE {
    const auto both = hn::BitCast(hn::ScalableTag<uint32_t>(), halves);
    const Words low = hn::And(hn::BitCast(int32s, both), hn::Set(int32s, 0xFFFF));
    const Words high = hn::BitCast(int32s, hn::ShiftRight<16>(both));
    sums[0] = hn::Add(sums[0], low);
    sums[1] = hn::Add(sums[1], high);
    return hn::Max(low, high);
  };

  return measure_runs<2>(steps, [&](int64_t step, Words* squares) STRIDEWISE_INLINE {
    Words longest = squares[0] = squares[1] = hn::Zero(int32s);
    repeat<short_step_words>([&](int word) STRIDEWISE_INLINE {
      // Negated, even -128 fits a signed byte, and the square of a pair fits int16.
      const __m256i weights =
          load_bytes(uint8s, words + (step * short_step_words + word) * word_pitch).raw;
      const Bytes magnitudes{_mm256_abs_epi8(part(weights))};
      const Bytes negated = hn::Sub(hn::Zero(uint8s), magnitudes);
      longest =
          hn::Max(longest, add_halves(hn::Neg(multiply_byte_pairs(magnitudes, negated)), squares));

      Words unused[2] = {};
      pair_sums = hn::Max(pair_sums,
                          add_halves(multiply_byte_pairs(magnitudes, hn::Set(uint8s, 1)), unused));
    });
    return longest;
  });
}

inline WeightNorms measure_weights(const std::byte* words, int64_t steps, int64_t columns) {
  WeightNorms norms = {};
  Words pair_sums = hn::Zero(int32s);
  const auto include = [&](RunNorms& most, Words& sums, const auto& part) STRIDEWISE_INLINE {
    for (int64_t column = 0; column < columns; column += word_lanes) {
      const RunNorms more = measure_columns(words + 4 * column, steps, 4 * columns, part, sums);
      hn::Store(hn::Max(hn::Load(int32s, most.squares), hn::Load(int32s, more.squares)), int32s,
                most.squares);
    }
  };

  const __m256i zero = _mm256_setzero_si256();
  Words mixed_sums = hn::Zero(int32s);
  include(norms.whole, mixed_sums, [](__m256i weights) { return weights; });
  include(norms.of_one_sign, pair_sums,
          [&](__m256i weights) { return _mm256_max_epi8(weights, zero); });
  include(norms.of_one_sign, pair_sums,
          [&](__m256i weights) { return _mm256_min_epi8(weights, zero); });
  norms.pair_sum = largest_lane(pair_sums);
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
