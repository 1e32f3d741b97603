// The integer kernels that skip zeros. Part of integer.cc.

#pragma once

#include "kernels/gemm/sparse_lines.h"
#include "kernels/simd/requantize.h"

namespace stridewise::kernels {
namespace {

template <class Form, int Panels, int Vectors>
HWY_NOINLINE void sparse_integers(const IntegerPanel& given) {
  constexpr int vectors = Panels * Vectors;

  // A copy, since a store of bytes might change the panel for all the compiler knows.
  const IntegerPanel panel = given;
  const SumScales scales = panel.epilogue.scales;
  const int64_t length = Panels > 1 ? vectors * word_lanes : panel.length;
  const auto finish_line = [&](int64_t line, const Floats* products) STRIDEWISE_INLINE {
    Words sums[vectors];
    repeat<vectors>([&](int vector) STRIDEWISE_INLINE {
      const Words bias = hn::LoadU(int32s, panel.bias + vector * word_lanes);
      sums[vector] = hn::Add(hn::BitCast(int32s, products[vector]), bias);
    });

    std::byte* const output = panel.output + panel.output_offsets[line];
    if (panel.epilogue.result == Result::quantized) {
      const Requantizer requantizer(panel.epilogue);
      unroll<(vectors + 3) / 4>([&](auto quarter) STRIDEWISE_INLINE {
        constexpr int64_t first = 4 * quarter * word_lanes;
        constexpr int count = HWY_MIN(vectors - 4 * quarter, 4);
        store_quantized<count>(sums + 4 * quarter, requantizer, scales + first, output + first,
                               HWY_MIN(count * word_lanes, length - first));
      });
      return;
    }
    if (panel.epilogue.result == Result::floats) {
      scale_sums<vectors>(sums, scales);
    }
    store_sums<vectors>(sums, output, length);
  };

  multiply_sparse_lines<Form, Panels, Vectors>(
      panel,
      [&](int64_t line)
          STRIDEWISE_INLINE { __builtin_prefetch(panel.output + panel.output_offsets[line]); },
      [&](const int64_t* lines, const Floats* products) STRIDEWISE_INLINE {
        repeat<sparse_tile_lines>(
            [&](int row) STRIDEWISE_INLINE { finish_line(lines[row], products + row * vectors); });
      });
}

template <class Form, int LeastPanels>
void skip_integers(const IntegerPanel& panel) {
  STRIDEWISE_DCHECK(panel.window_sums == nullptr);
  with_sparse_panels<LeastPanels>(panel.length, [&](auto panels, auto vectors) {
    sparse_integers<Form, panels, vectors>(panel);
  });
}

template <class Form, int LeastPanels>
constexpr SkippingKernel<IntegerPanel> integer_skipping(int64_t least_filters, double break_even) {
  return {.list_steps = mark_steps<Form, IntegerPanel>,
          .run = skip_integers<Form, LeastPanels>,
          .scratch_bytes = sparse_scratch_bytes<Form>,
          .tile_lines = sparse_tile_lines,
          .steps_per_offset = Form::steps_per_offset,
          .least_filters = least_filters,
          .most_panels = most_sparse_panels,
          .window_bytes = panel_window_bytes,
          .break_even = break_even,
          .listing_filters = 4};
}

#if HWY_MAX_BYTES == 64

// The deep layers of a trained network are sparse enough for whole words to be zero.
HWY_INLINE Floats dot_quad_lanes(Floats input, Floats weights, Floats sum) {
  asm("vpdpbusd %2, %1, %0"
      : "+v"(sum.raw)
      : "v"(input.raw), STRIDEWISE_VECTOR_OR_MEMORY(weights.raw));
  return sum;
}

inline constexpr auto skipping_quads = integer_skipping<WordForm<dot_quad_lanes, 1>, 1>(33, 0.84);
#else
inline constexpr SkippingKernel<IntegerPanel> skipping_quads = {};
#endif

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

  template <int Panels, int /*Vectors*/>
  static HWY_INLINE WindowWeights open(const float* packed, int64_t steps, const Skips& skips) {
    constexpr int64_t step_pitch = Panels * sparse_panel_filters;
    HWY_ALIGN static constexpr uint8_t order[] = {0, 2,  1, 3,  4,  6,  5,  7,
                                                  8, 10, 9, 11, 12, 14, 13, 15};
    auto* const widened = reinterpret_cast<float*>(skips.scratch + window_start);
    const int64_t panel_words = skips.panel_words;
    for (int64_t step = 0; step < steps; step += 2, packed += sparse_panel_filters) {
      repeat<Panels * panel_vectors>([&](int vector) STRIDEWISE_INLINE {
        const float* const source =
            packed + vector / panel_vectors * panel_words + vector % panel_vectors * float_lanes;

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

// A sum waits only one cycle for the last, so two panels will do.
inline constexpr auto skipping_pairs = integer_skipping<BytePairForm, 2>(32, 0.95);
#else
inline constexpr SkippingKernel<IntegerPanel> skipping_pairs = {};
#endif

}  // namespace
}  // namespace stridewise::kernels
