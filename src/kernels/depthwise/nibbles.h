// Depthwise 8-bit sums for x86 without dot products. Part of gemm/integer.cc.
//
// `pmaddubsw` multiplies two taps of bytes with no widening, but its sums are int16. They hold a
// whole window if each weight is first cut into two signed digits of base 16:
//
//     93 = 16 * 6 - 3        sum(x * w) = 16 * sum(x * high) + sum(x * low)
//
// That takes ten operations for two taps of a vector of bytes, where widening takes sixteen.

#pragma once

#include "kernels/depthwise/integer.h"

namespace stridewise::kernels {
namespace {

#if HWY_ARCH_X86

/// A panel of `WidenedQuads` as digits. A *pair* is the two taps of one of its words.
class NibbleWeights {
 public:
  /// Those of 5x5. Larger windows would mostly overflow.
  static constexpr int most_pairs = 14;

  static HWY_INLINE int64_t pairs_in(const IntegerPanel& panel) {
    return 2 * panel.depth - (panel.ends_in_lone_tap ? 1 : 0);
  }

  HWY_INLINE explicit NibbleWeights(const IntegerPanel& panel) {
    // Inputs are unsigned, so a sum lies between 255 times the total of the negative digits and 255
    // times that of the positive ones.
    Shorts peak = hn::Zero(int16s);
    for (int half = 0; half < 2; ++half) {
      Shorts totals[2] = {hn::Zero(int16s), hn::Zero(int16s)};
      Shorts magnitudes[2] = {hn::Zero(int16s), hn::Zero(int16s)};
      for (int64_t pair = 0; pair < pairs_in(panel); ++pair) {
        Shorts high[2];
        Shorts low[2];
        repeat<2>([&](int part) STRIDEWISE_INLINE {
          const Shorts w =
              load_bytes(int16s, panel.weights + (4 * pair + 2 * half + part) * vector_bytes);
          high[part] = hn::ShiftRight<4>(hn::Add(w, hn::Set(int16s, 8)));
          low[part] = hn::Sub(w, hn::ShiftLeft<4>(high[part]));
        });
        repeat<2>([&](int digit) STRIDEWISE_INLINE {
          const Shorts(&parts)[2] = digit == 0 ? high : low;
          const Digits digits{STRIDEWISE_X86(packs_epi16)(parts[0].raw, parts[1].raw)};
          digits_[pair][half][digit] = digits;
          totals[digit] = add(totals[digit], hn::Set(uint8s, 1), digits);
          magnitudes[digit] = add(magnitudes[digit], hn::Set(uint8s, 1), hn::Abs(digits));
        });
      }

      // Twice the larger of those totals.
      repeat<2>([&](int digit) STRIDEWISE_INLINE {
        peak = hn::Max(peak, hn::Add(magnitudes[digit], hn::Abs(totals[digit])));
      });
    }
    fit_ = hn::AllFalse(int16s, hn::Gt(peak, hn::Set(int16s, 2 * (INT16_MAX / 255))));
  }

  bool fit() const { return fit_; }

  HWY_INLINE Words digits(int64_t pair, int half, int digit) const {
    return hn::BitCast(int32s, digits_[pair][half][digit]);
  }

 private:
  using Digits = hn::Vec<hn::ScalableTag<int8_t>>;

  static HWY_INLINE Shorts add(Shorts sums, Bytes input, Digits digits) {
    return hn::Add(sums, Shorts{STRIDEWISE_X86(maddubs_epi16)(input.raw, digits.raw)});
  }

  Digits digits_[most_pairs][2][2];
  bool fit_;
};

// `Pairs` is their number if that is known, so that the usual windows need no loop.
template <int Pairs>
HWY_NOINLINE void multiply_nibbles(const IntegerPanel& shared, const NibbleWeights& weights) {
  const IntegerPanel panel = shared;
  const Requantizer requantizer(panel.epilogue);
  const int64_t pairs = NibbleWeights::pairs_in(panel);

  // Pixels share their loads of weights.
  constexpr int rows = 2;
  for (int64_t first = 0; first < panel.lines; first += rows) {
    const auto line_of = [&](int row)
                             STRIDEWISE_INLINE { return HWY_MIN(first + row, panel.lines - 1); };
    const std::byte* pixels[rows];
    Words sums[rows][2][2];  // By half of each block's channels, and by digit.
    repeat<rows>([&](int row) STRIDEWISE_INLINE {
      pixels[row] = pinned(panel.input + panel.line_offsets[line_of(row)]);
      repeat<4>([&](int index)
                    STRIDEWISE_INLINE { sums[row][index / 2][index % 2] = hn::Zero(int32s); });
    });

    // A step's first word has its taps 0 and 2, and the second has 1 and 3.
    const auto add_pair = [&](int64_t pair) STRIDEWISE_INLINE {
      const int64_t* const offsets = panel.depth_offsets + 2 * pair - pair % 2;
      Words taps[rows][2];
      repeat<rows>([&](int row) STRIDEWISE_INLINE {
        const Bytes one = load_bytes(uint8s, pixels[row] + offsets[0]);
        const Bytes other = load_bytes(uint8s, pixels[row] + offsets[2]);
        taps[row][0] = hn::BitCast(int32s, hn::InterleaveLower(uint8s, one, other));
        taps[row][1] = hn::BitCast(int32s, hn::InterleaveUpper(uint8s, one, other));
      });
      repeat<4>([&](int index) STRIDEWISE_INLINE {
        const Words digits = weights.digits(pair, index / 2, index % 2);
        repeat<rows>([&](int row) STRIDEWISE_INLINE {
          Words& sum = sums[row][index / 2][index % 2];
          sum = add_short_quads(sum, taps[row][index / 2], digits);
        });
      });
    };
    if constexpr (Pairs > 0) {
      repeat<Pairs>(add_pair);
    } else {
      for (int64_t pair = 0; pair < pairs; ++pair) {
        add_pair(pair);
      }
    }

    unroll<rows>([&](int row) STRIDEWISE_INLINE {
      Words parts[4];
      repeat<4>([&](int part) STRIDEWISE_INLINE {
        const Shorts high = hn::BitCast(int16s, sums[row][part / 2][0]);
        const Shorts low = hn::BitCast(int16s, sums[row][part / 2][1]);
        const Shorts both = part % 2 == 0 ? hn::InterleaveLower(int16s, high, low)
                                          : hn::InterleaveUpper(int16s, high, low);
        parts[part] = add_pairs(hn::LoadU(int32s, panel.bias + part * word_lanes),
                                hn::BitCast(int32s, both), hn::Set(int32s, 0x0001'0010));
      });
      finish_channels(parts, panel, requantizer, line_of(row));
    });
  }
}

inline void plain_across_channels(const IntegerPanel& panel) {
  // Cutting the weights takes as long as this many pixels save.
  constexpr int64_t least_lines = 8;
  const int64_t pairs = NibbleWeights::pairs_in(panel);
  if (panel.lines >= least_lines && pairs <= NibbleWeights::most_pairs) {
    if (const NibbleWeights weights(panel); weights.fit()) {
      return (pairs == 5    ? multiply_nibbles<5>
              : pairs == 13 ? multiply_nibbles<13>
                            : multiply_nibbles<0>)(panel, weights);
    }
  }
  across_channels<WidenedQuads>(panel);
}

#else
inline constexpr auto plain_across_channels = across_channels<WidenedQuads>;
#endif

}  // namespace
}  // namespace stridewise::kernels
