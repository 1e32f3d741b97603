// The integer kernel that skips pairs of zeros. Part of integer.cc.

#pragma once

#include "kernels/gemm/sparse_lines.h"
#include "kernels/simd/requantize.h"

namespace stridewise::kernels {
namespace {

#if HWY_TARGET == HWY_AVX2

template <int Panels>
HWY_NOINLINE void sparse_pairs(const IntegerPanel& given) {
  constexpr int vectors = Panels * sparse_panel_vectors;

  // A copy, since a store of bytes might change the panel for all the compiler knows.
  const IntegerPanel panel = given;
  const SumScales scales = panel.epilogue.scales;
  const auto words = [](Floats lanes) STRIDEWISE_INLINE { return hn::BitCast(int32s, lanes); };
  multiply_sparse_lines<Panels, 1>(
      panel,
      [&](Floats input, Floats weights, Floats sum) STRIDEWISE_INLINE {
        return hn::BitCast(floats, add_pairs(words(sum), words(input), words(weights)));
      },
      [&](int64_t line)
          STRIDEWISE_INLINE { __builtin_prefetch(panel.output + panel.output_offsets[line]); },
      [&](int64_t line, const Floats* products) STRIDEWISE_INLINE {
        Words sums[vectors];
        repeat<vectors>([&](int vector) STRIDEWISE_INLINE {
          const Words bias = hn::LoadU(int32s, panel.bias + vector * word_lanes);
          sums[vector] = hn::Add(words(products[vector]), bias);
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
    .list_steps = mark_steps<IntegerPanel, 1>,
    .run = skip_pairs,
    .scratch_bytes = sparse_scratch_bytes,
    .tile_lines = 1,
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
