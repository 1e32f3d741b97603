// The integer kernel that skips pairs of zero bytes. Part of integer.cc.

#pragma once

#include "kernels/gemm/sparse_lines.h"
#include "kernels/simd/requantize.h"

namespace stridewise::kernels {
namespace {

#if HWY_TARGET == HWY_AVX2

/// Four bytes are seldom all zero, so a step is two, and is multiplied as int16. A window's weights
/// are widened to that on their way into the first-level cache.
struct BytePairForm {
  static constexpr int64_t offset_bytes = 1;
  static constexpr int64_t steps_per_offset = 2 * short_step_words;
  using Step = int16_t;

  static HWY_INLINE Floats broadcast(const std::byte* step) {
    int16_t pair;
    std::memcpy(&pair, step, sizeof(pair));
    const Bytes pairs = hn::BitCast(uint8s, hn::Set(int16s, pair));
    return hn::BitCast(floats, hn::InterleaveLower(uint8s, pairs, hn::Zero(uint8s)));
  }

  static HWY_INLINE Floats add(Floats input, Floats weights, Floats sum) {
    const auto words = [](Floats lanes) STRIDEWISE_INLINE { return hn::BitCast(int32s, lanes); };
    return hn::BitCast(floats, add_pairs(words(sum), words(input), words(weights)));
  }

  template <int Panels>
  static HWY_INLINE WindowWeights open(const float* packed, int64_t steps, const Skips& skips) {
    constexpr int64_t step_pitch = Panels * sparse_panel_filters;
    HWY_ALIGN static constexpr uint8_t order[] = {0, 2,  1, 3,  4,  6,  5,  7,
                                                  8, 10, 9, 11, 12, 14, 13, 15};
    auto* const widened = reinterpret_cast<float*>(skips.scratch + window_start);
    const int64_t panel_words = skips.panel_words;
    for (int64_t step = 0; step < steps; step += 2, packed += sparse_panel_filters) {
      repeat<Panels * sparse_panel_vectors>([&](int vector) STRIDEWISE_INLINE {
        const float* const source = packed + vector / sparse_panel_vectors * panel_words +
                                    vector % sparse_panel_vectors * float_lanes;

        // The first pair of each word goes to its even bytes, and the second to its odd ones.
        const Shorts bytes =
            hn::BitCast(int16s, hn::TableLookupBytes(hn::BitCast(uint8s, load_lanes(source)),
                                                     hn::LoadDup128(uint8s, order)));
        float* const place = widened + step * step_pitch + vector * float_lanes;
        store_lanes(hn::BitCast(floats, hn::ShiftRight<8>(hn::ShiftLeft<8>(bytes))), place);
        store_lanes(hn::BitCast(floats, hn::ShiftRight<8>(bytes)), place + step_pitch);
      });
    }
    return {widened, step_pitch, sparse_panel_filters};
  }
};

template <int Panels>
HWY_NOINLINE void sparse_pairs(const IntegerPanel& given) {
  constexpr int vectors = Panels * sparse_panel_vectors;

  // A copy, since a store of bytes might change the panel for all the compiler knows.
  const IntegerPanel panel = given;
  const SumScales scales = panel.epilogue.scales;
  multiply_sparse_lines<BytePairForm, Panels>(
      panel,
      [&](int64_t line)
          STRIDEWISE_INLINE { __builtin_prefetch(panel.output + panel.output_offsets[line]); },
      [&](int64_t line, const Floats* products) STRIDEWISE_INLINE {
        Words sums[vectors];
        repeat<vectors>([&](int vector) STRIDEWISE_INLINE {
          const Words bias = hn::LoadU(int32s, panel.bias + vector * word_lanes);
          sums[vector] = hn::Add(hn::BitCast(int32s, products[vector]), bias);
        });

        std::byte* const output = panel.output + panel.output_offsets[line];
        if (panel.epilogue.result == Result::quantized) {
          const Requantizer requantizer(panel.epilogue);
          unroll<(vectors + 3) / 4>([&](auto quarter) STRIDEWISE_INLINE {
            constexpr int first = 4 * quarter;
            constexpr int count = HWY_MIN(vectors - first, 4);
            store_quantized<count>(sums + first, requantizer, scales + first * word_lanes,
                                   output + first * word_lanes, count * word_lanes);
          });
          return;
        }
        if (panel.epilogue.result == Result::floats) {
          scale_sums<vectors>(sums, scales);
        }
        store_sums<vectors>(sums, output, vectors * word_lanes);
      });
}

// A sum waits only one cycle for the last, so few of them will do.
inline constexpr int least_pair_panels = 2;

inline void skip_pairs(const IntegerPanel& panel) {
  STRIDEWISE_DCHECK(panel.length % sparse_panel_filters == 0 && panel.window_sums == nullptr);
  with_constant<most_sparse_panels>(panel.length / sparse_panel_filters, [&](auto panels) {
    sparse_pairs<HWY_MAX(panels, least_pair_panels)>(panel);
  });
}

inline constexpr SkippingKernel<IntegerPanel> skipping_pairs = {
    .list_steps = mark_steps<BytePairForm, IntegerPanel>,
    .run = skip_pairs,
    .scratch_bytes = sparse_scratch_bytes<BytePairForm>,
    .tile_lines = 1,
    .steps_per_offset = BytePairForm::steps_per_offset,
    .takes_runs = true,
    .least_filters = least_pair_panels * sparse_panel_filters,
    .most_panels = most_sparse_panels,
    .break_even = 0.95,
    .listing_filters = 4};
#else
inline constexpr SkippingKernel<IntegerPanel> skipping_pairs = {};
#endif

}  // namespace
}  // namespace stridewise::kernels
