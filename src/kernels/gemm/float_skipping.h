// The float32 kernel that skips zeros, for AVX2 and AVX-512. Part of float.cc.

#pragma once

#include "kernels/gemm/float_tile.h"
#include "kernels/gemm/sparse_lines.h"

namespace stridewise::kernels {
namespace {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

// A line on its own multiplies its weights straight from memory.
HWY_INLINE Floats multiply_loaded_floats(Floats input, Floats weight, Floats sum) {
  asm("vfmadd231ps %2, %1, %0"
      : "+v"(sum.raw)
      : "v"(input.raw), STRIDEWISE_VECTOR_OR_MEMORY(weight.raw));
  return sum;
}

using FloatForm = WordForm<multiply_loaded_floats, sizeof(float)>;

template <int Panels, int Vectors>
HWY_NOINLINE void sparse_panels(const GemmPanel& panel) {
  constexpr int rows = sparse_tile_lines;
  constexpr int vectors = Panels * Vectors;
  const auto place_in_line = [](int vector, int64_t panel_stride) STRIDEWISE_INLINE {
    return vector / Vectors * panel_stride + vector % Vectors * float_lanes;
  };

  // Only a panel that comes alone may end within a vector.
  const int64_t last_lanes = Panels > 1 ? float_lanes : panel.filters - (vectors - 1) * float_lanes;
  multiply_sparse_lines<FloatForm, Panels, Vectors>(
      panel,
      [&](int64_t line) STRIDEWISE_INLINE {
        const int64_t start = panel.result.line_offsets[line];
        repeat<Panels>([&](int number) STRIDEWISE_INLINE {
          const int64_t place = start + number * panel.result.panel_stride;
          __builtin_prefetch(panel.result.data + (panel.epilogue.rounds ? place / 2 : place));
          if (panel.epilogue.residual != nullptr) {
            __builtin_prefetch(panel.epilogue.residual + place);
          }
        });
      },
      [&](const int64_t* lines, const Floats* sums) STRIDEWISE_INLINE {
        Tile<rows, vectors> tile;
        tile.for_each([&](Floats& sum, int row, int vector)
                          STRIDEWISE_INLINE { sum = sums[row * vectors + vector]; });
        tile.finish_lanes(
            panel,
            [&](const Sums& where) STRIDEWISE_INLINE {
              int64_t starts[rows];
              repeat<rows>([&](int row)
                               STRIDEWISE_INLINE { starts[row] = where.line_offsets[lines[row]]; });
              return [=, stride = where.panel_stride](int row, int vector)
                         STRIDEWISE_INLINE { return starts[row] + place_in_line(vector, stride); };
            },
            [&](int /*row*/, int vector)
                STRIDEWISE_INLINE { return load_lanes(panel.bias + vector * float_lanes); },
            [&](int vector)
                STRIDEWISE_INLINE { return vector < vectors - 1 ? float_lanes : last_lanes; });
      });
}

inline constexpr int least_float_panels = vector_bytes == 64 ? 1 : 3;

inline void skipping_across_filters(const GemmPanel& panel) {
  with_sparse_panels<least_float_panels>(
      panel.filters, [&](auto panels, auto vectors) { sparse_panels<panels, vectors>(panel); });
}

inline constexpr SkippingKernel<GemmPanel> skipping = {
    .list_steps = mark_steps<FloatForm, GemmPanel>,
    .run = skipping_across_filters,
    .scratch_bytes = sparse_scratch_bytes<FloatForm>,
    .tile_lines = sparse_tile_lines,
    .least_filters = vector_bytes == 64 ? 33 : 48,
    .most_panels = most_sparse_panels,
    .window_bytes = panel_window_bytes,
    .break_even = vector_bytes == 64 ? 0.86 : 0.74,
    .listing_filters = vector_bytes == 64 ? 8 : 5,
    .waiting_lines = vector_bytes == 64 ? 3 : 0};
#else
inline constexpr SkippingKernel<GemmPanel> skipping = {};
#endif

}  // namespace
}  // namespace stridewise::kernels
