#include "kernels/amx/amx.h"

#include "core/check.h"
#include "kernels/amx/tile_products.h"
#include "kernels/simd/requantize.h"

namespace stridewise::kernels {
namespace {

#if defined(STRIDEWISE_AMX)

constexpr int widest_tile_panel = 4;  // In vectors.

template <int Vectors, bool Quantizes>
HWY_NOINLINE void multiply_byte_tiles(const IntegerPanel& shared) {
  const IntegerPanel panel = shared;
  const Requantizer requantizer(panel.epilogue);
  const bool scales = panel.epilogue.result != Result::sums;
  Scaler scalers[Vectors];
  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    scalers[vector] =
        scales ? Scaler::of_vector(panel.epilogue.scales, vector) : Scaler{splat(1), splat(0)};
  });

  const auto finish = [&](TileBatch<Vectors>& batch, int64_t first, int64_t end) STRIDEWISE_INLINE {
    const int64_t* const offsets = panel.output_offsets + batch.first_line;
    for (int64_t line = first; line < end; ++line) {
      const std::byte* const staged = batch.sums_of(line);
      Words sums[Vectors];
      unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
        const Words sum = load_bytes(int32s, staged + vector * vector_bytes);
        sums[vector] = Quantizes ? requantizer.round(scalers[vector](sum))
                       : scales  ? scalers[vector].bits(sum)
                                 : sum;
      });
      std::byte* const output = panel.output + offsets[line];
      if constexpr (Quantizes) {
        store_rounded<Vectors>(sums, requantizer, output, panel.length);
      } else {
        store_sums<Vectors>(sums, output, panel.length);
      }

      // Lines lie too far apart for the hardware's prefetchers.
      const int64_t later = HWY_MIN(batch.first_line + line + amx::rows, panel.lines - 1);
      unroll<(Quantizes ? 1 : Vectors)>([&](int vector) STRIDEWISE_INLINE {
        amx::prefetch_to_write(panel.output + panel.output_offsets[later] + vector * vector_bytes);
      });
    }
  };

  multiply_tiles<amx::Product::bytes, Vectors>({.input = panel.input,
                                                .line_offsets = panel.line_offsets,
                                                .lines = panel.lines,
                                                .depth_offsets = panel.depth_offsets,
                                                .depth_spacing = 1,
                                                .steps = panel.depth,
                                                .step_words = amx::row_words,
                                                .unit = 1,
                                                .weights = panel.weights,
                                                .next_weights = panel.next_weights,
                                                .bias = panel.bias},
                                               finish);
}

void multiply_bytes(const IntegerPanel& panel) {
  STRIDEWISE_DCHECK(panel.length > 0 && panel.length <= widest_tile_panel * word_lanes);
  STRIDEWISE_DCHECK(panel.window_sums == nullptr);
  with_constant<widest_tile_panel>((panel.length + word_lanes - 1) / word_lanes, [&](auto vectors) {
    panel.epilogue.result == Result::quantized ? multiply_byte_tiles<vectors, true>(panel)
                                               : multiply_byte_tiles<vectors, false>(panel);
  });
}

template <int Vectors>
HWY_NOINLINE void multiply_bfloat16_tiles(const GemmPanel& shared) {
  alignas(64) static constexpr float no_bias[Vectors * float_lanes] = {};
  const GemmPanel panel = shared;
  const Activation& activation = panel.epilogue.activation;
  const bool clips = activation.kind == Activation::Kind::clip && !panel.epilogue.activates_first;
  const bool activates_in_place = !clips && activation.kind != Activation::Kind::none;
  const float lowest = clips ? activation.alpha : -__builtin_inff();
  const float highest = clips ? activation.beta : __builtin_inff();
  const auto lanes_in = [&](int vector) STRIDEWISE_INLINE {
    return vector + 1 < Vectors ? float_lanes : panel.filters - vector * float_lanes;
  };

  const auto finish = [&](TileBatch<Vectors>& batch, int64_t first, int64_t end) STRIDEWISE_INLINE {
    const auto sums_of = [&](int64_t line) STRIDEWISE_INLINE {
      return reinterpret_cast<float*>(batch.sums_of(line));
    };
    const auto add_from = [&](const float* addends, const Sums& where) STRIDEWISE_INLINE {
      for (int64_t line = first; addends != nullptr && line < end; ++line) {
        const float* const row = addends + where.line_offsets[batch.first_line + line];
        unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
          float* const sum = sums_of(line) + vector * float_lanes;
          store_lanes(
              hn::Add(load_lanes(sum), load_lanes(row + vector * float_lanes, lanes_in(vector))),
              sum);
        });
      }
    };
    add_from(panel.previous.data, panel.previous);
    add_from(panel.epilogue.early_residual(), panel.result);

    if (activates_in_place) {
      ActivationKernels::compiled_for<this_isa>().apply(
          activation, sums_of(first), sums_of(first),
          sums_of(end - 1) - sums_of(first) + Vectors * float_lanes);
    }
    add_from(panel.epilogue.late_residual(), panel.result);

    for (int64_t line = first; line < end; ++line) {
      float* const row = panel.result.data + panel.result.line_offsets[batch.first_line + line];
      const int64_t later =
          panel.result.line_offsets[HWY_MIN(batch.first_line + line + amx::rows, panel.lines - 1)];
      unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
        const Floats sum = load_lanes(sums_of(line) + vector * float_lanes);
        store_lanes(clamp(sum, splat(lowest), splat(highest)), row + vector * float_lanes,
                    lanes_in(vector));
        amx::prefetch_to_write(panel.result.data + later + vector * float_lanes);
        if (panel.epilogue.residual != nullptr) {
          __builtin_prefetch(panel.epilogue.residual + later + vector * float_lanes);
        }
      });
    }
  };

  multiply_tiles<amx::Product::bfloat16, Vectors>(
      {.input = static_cast<const std::byte*>(panel.input),
       .line_offsets = panel.line_offsets,
       .lines = panel.lines,
       .depth_offsets = panel.depth_offsets,
       .depth_spacing = panel.run_words,
       .steps = panel.depth / panel.run_words,
       .step_words = panel.run_words,
       .unit = sizeof(float),
       .weights = static_cast<const std::byte*>(panel.weights),
       .next_weights = static_cast<const std::byte*>(panel.next_weights),
       .bias = panel.previous.data != nullptr ? no_bias : panel.bias},
      finish);
}

void multiply_bfloat16(const GemmPanel& panel) {
  STRIDEWISE_DCHECK(panel.filters > 0 && panel.filters <= widest_tile_panel * float_lanes);
  STRIDEWISE_DCHECK(panel.run_words <= amx::row_words && panel.depth % panel.run_words == 0);
  with_constant<widest_tile_panel>((panel.filters + float_lanes - 1) / float_lanes,
                                   [&](auto vectors) { multiply_bfloat16_tiles<vectors>(panel); });
}

constexpr AmxKernels amx_kernels = {
    .bytes = {.across_filters = {multiply_bytes, DType::uint8, DType::int8, amx::row_words,
                                 amx::rows}},
    .bfloat16 = {multiply_bfloat16, widest_tile_panel* float_lanes, nullptr, amx::row_words,
                 amx::rows}};
#else
constexpr AmxKernels amx_kernels = {};
#endif

}  // namespace

template <>
const AmxKernels& AmxKernels::compiled_for<this_isa>() {
  return amx_kernels;
}

}  // namespace stridewise::kernels
