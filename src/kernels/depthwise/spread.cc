#include "kernels/depthwise/spread.h"

#include "kernels/simd/float_vectors.h"

namespace stridewise::kernels {
namespace {

template <int Vectors>
HWY_NOINLINE void spread_channels(const SpreadRow row, const SpreadPixels pixels) {
  int64_t newest = row.before / row.stride;
  int64_t phase = row.before % row.stride;
  for (int64_t output = 0; output < row.outputs; ++output) {
    const int64_t skipped = HWY_MAX(newest - (row.inputs - 1), 0);
    cover(pixels.channels, Vectors * float_lanes, [&](int64_t channel) STRIDEWISE_INLINE {
      const auto at = [&](const float* pixel, int vector) STRIDEWISE_INLINE {
        return hn::LoadU(floats, pixel + channel + vector * float_lanes);
      };
      Floats sums[Vectors];
      unroll<Vectors>([&](int vector) STRIDEWISE_INLINE { sums[vector] = at(row.bias, vector); });

      for (int64_t input = newest - skipped, tap = phase + skipped * row.stride;
           input >= 0 && tap < row.taps; --input, tap += row.stride) {
        for (int64_t source = 0; source < row.sources; ++source) {
          const float* const x = row.x + source * row.x_step + input * pixels.x_pitch;
          const float* const w = row.weights + source * row.weight_step + tap * pixels.channels;
          unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
            sums[vector] = hn::MulAdd(at(x, vector), at(w, vector), sums[vector]);
          });
        }
      }

      float* const out = row.out + output * pixels.out_pitch + channel;
      unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
        hn::StoreU(sums[vector], floats, out + vector * float_lanes);
      });
    });

    if (++phase == row.stride) {
      phase = 0;
      ++newest;
    }
  }
}

void spread_across_channels(const SpreadRow& row, const SpreadPixels& pixels) {
  pixels.channels >= 4 * float_lanes ? spread_channels<4>(row, pixels)
                                     : spread_channels<1>(row, pixels);
}

// Every other output from `first` on.
HWY_INLINE Floats spread_phase(const SpreadRow& row, int64_t first) {
  const int64_t position = first + row.before;
  Floats sum = splat(*row.bias);
  for (int64_t input = position >> 1, tap = position & 1; tap < row.taps; --input, tap += 2) {
    for (int64_t source = 0; source < row.sources; ++source) {
      sum = hn::MulAdd(hn::LoadU(floats, row.x + source * row.x_step + input),
                       splat(row.weights[source * row.weight_step + tap]), sum);
    }
  }
  return sum;
}

void spread_across_pixels(const SpreadRow& given) {
  const SpreadRow row = given;  // A store could change the original.
  const auto write = [&](int64_t first, float* out) STRIDEWISE_INLINE {
    hn::StoreInterleaved2(spread_phase(row, first), spread_phase(row, first + 1), floats, out);
  };
  if (row.outputs >= 2 * float_lanes) {
    cover(row.outputs, 2 * float_lanes,
          [&](int64_t first) STRIDEWISE_INLINE { write(first, row.out + first); });
  } else {
    HWY_ALIGN float whole[2 * float_lanes];
    write(0, whole);
    __builtin_memcpy(row.out, whole, row.outputs * sizeof(float));
  }
}

}  // namespace

template <>
const SpreadKernels& SpreadKernels::compiled_for<this_isa>() {
  static constexpr SpreadKernels table = {float_lanes, spread_across_channels,
                                          spread_across_pixels};
  return table;
}

}  // namespace stridewise::kernels
