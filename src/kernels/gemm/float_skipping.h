// The float32 kernels that skip zeros, for AVX-512 and for AVX2. Part of float.cc.

#pragma once

#include "kernels/gemm/float_tile.h"
#include "kernels/gemm/sparse_lines.h"

namespace stridewise::kernels {
namespace {

#if HWY_MAX_BYTES == 64

// Neighbouring pixels often agree on which channels are zero, so a tile leaves out the steps at
// which all its lines are. Three lines would wait for their weights.
inline constexpr int skipping_rows = 4;

// For each tile, how many steps it needs and then those steps. A vector may be written past them.
inline int64_t list_bytes(int64_t lines, int64_t depth, int64_t /*run_steps*/) {
  return (lines + skipping_rows - 1) / skipping_rows * (1 + depth) * 4 + vector_bytes;
}

inline int64_t list_steps(const GemmPanel& panel) {
  STRIDEWISE_DCHECK(panel.is_depth_contiguous);
  auto* lists = reinterpret_cast<int32_t*>(panel.skips.scratch);
  const float* const input = as_lanes(panel.input) + panel.depth_offsets[0];
  const int64_t depth = panel.depth;
  int64_t total = 0;
  for (int64_t first = 0; first < panel.lines; first += skipping_rows) {
    const float* lines[skipping_rows];
    repeat<skipping_rows>([&](int row) STRIDEWISE_INLINE {
      lines[row] = input + panel.line_offsets[HWY_MIN(first + row, panel.lines - 1)];
    });

    int32_t* end = lists + 1;
    auto steps = hn::Iota(integers, 0);
    for_each_vector(depth, [&](auto place) STRIDEWISE_INLINE {
      Floats bits = splat(0);
      repeat<skipping_rows>(
          [&](int row) STRIDEWISE_INLINE { bits = hn::Or(bits, place.load(floats, lines[row])); });
      const auto is_needed = hn::RebindMask(integers, hn::Not(hn::Eq(bits, splat(0))));
      hn::StoreU(hn::Compress(steps, is_needed), integers, end);
      end += hn::CountTrue(integers, is_needed);
      steps = hn::Add(steps, hn::Set(integers, float_lanes));
    });
    total += * lists = static_cast<int32_t>(end - lists - 1);
    lists = end;
  }
  return total;
}

template <int Vectors>
HWY_NOINLINE void skipping_tiles(const GemmPanel& panel) {
  constexpr int64_t width = Vectors * float_lanes;
  const int64_t tiles = (panel.lines + skipping_rows - 1) / skipping_rows;
  const int64_t steps = tiles * HWY_MAX(panel.skips.mean_steps, 1);
  const int64_t upcoming_step = HWY_MIN((panel.depth * width + steps - 1) / steps, 16);
  const float* upcoming = as_lanes(panel.next_weights);

  // The steps serve as offsets.
  GemmPanel moved = panel;
  moved.input = as_lanes(panel.input) + panel.depth_offsets[0];
  const float* const weights = as_lanes(panel.weights);
  const auto* step = reinterpret_cast<const int32_t*>(panel.skips.scratch);
  for (int64_t line = 0; line < panel.lines; line += skipping_rows) {
    filters_tile<multiply_floats_in_place, skipping_rows, Vectors, skipping_rows - 1>(
        moved, line, [&](const auto& add) STRIDEWISE_INLINE {
          const int32_t* const end = step + 1 + *step;
          for (++step; step != end; ++step, upcoming += upcoming_step) {
            __builtin_prefetch(upcoming, 0, 2);
            add(*step, pinned(weights + *step * width));
          }
        });
  }
}

inline void skipping_across_filters(const GemmPanel& panel) {
  STRIDEWISE_DCHECK(panel.filters > 2 * float_lanes && panel.filters <= 4 * float_lanes);
  panel.filters > 3 * float_lanes ? skipping_tiles<4>(panel) : skipping_tiles<3>(panel);
}

inline constexpr SkippingKernel<GemmPanel> skipping = {.list_steps = list_steps,
                                                       .run = skipping_across_filters,
                                                       .scratch_bytes = list_bytes,
                                                       .tile_lines = skipping_rows,
                                                       .least_filters = 2 * float_lanes + 1,
                                                       .break_even = 0.9,
                                                       .listing_filters = 12};
#elif HWY_TARGET == HWY_AVX2

template <int Panels>
HWY_NOINLINE void sparse_panels(const GemmPanel& panel) {
  constexpr int vectors = Panels * sparse_panel_vectors;
  const auto locate = [](const Sums& where, int64_t line) STRIDEWISE_INLINE {
    return [start = where.line_offsets[line], stride = where.panel_stride](int /*row*/, int vector)
               STRIDEWISE_INLINE {
                 return start + vector / sparse_panel_vectors * stride +
                        vector % sparse_panel_vectors * float_lanes;
               };
  };
  multiply_sparse_lines<FloatForm, Panels>(
      panel,
      [&](int64_t line) STRIDEWISE_INLINE {
        const auto offset = locate(panel.result, line);
        repeat<Panels>([&](int number) STRIDEWISE_INLINE {
          const int64_t place = offset(0, number * sparse_panel_vectors);
          __builtin_prefetch(panel.result.data + place);
          if (panel.epilogue.residual != nullptr) {
            __builtin_prefetch(panel.epilogue.residual + place);
          }
        });
      },
      [&](int64_t line, const Floats* sums) STRIDEWISE_INLINE {
        Tile<1, vectors> tile;
        tile.for_each([&](Floats& sum, int, int vector) STRIDEWISE_INLINE { sum = sums[vector]; });
        tile.finish_lanes(
            panel, [&](const Sums& where) STRIDEWISE_INLINE { return locate(where, line); },
            [&](int /*row*/, int vector)
                STRIDEWISE_INLINE { return load_lanes(panel.bias + vector * float_lanes); },
            [](int /*vector*/) STRIDEWISE_INLINE { return float_lanes; });
      });
}

inline constexpr int least_sparse_panels = 3;

inline void skipping_across_filters(const GemmPanel& panel) {
  STRIDEWISE_DCHECK(panel.filters % sparse_panel_filters == 0);
  with_constant<most_sparse_panels>(panel.filters / sparse_panel_filters, [&](auto panels) {
    sparse_panels<HWY_MAX(panels, least_sparse_panels)>(panel);
  });
}

inline constexpr SkippingKernel<GemmPanel> skipping = {
    .list_steps = mark_steps<FloatForm, GemmPanel>,
    .run = skipping_across_filters,
    .scratch_bytes = sparse_scratch_bytes<FloatForm>,
    .tile_lines = 1,
    .takes_runs = true,
    .least_filters = least_sparse_panels * sparse_panel_filters,
    .most_panels = most_sparse_panels,
    .break_even = 0.74,
    .listing_filters = 5};
#else
inline constexpr SkippingKernel<GemmPanel> skipping = {};
#endif

}  // namespace
}  // namespace stridewise::kernels
