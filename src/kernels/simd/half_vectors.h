// A tile of pixels by filters whose last vector is at most half full, as with 24 or 40 filters.
//
// Two rows then share that vector of sums. Blending their inputs takes the place of a multiply-add,
// on a unit that would be idle on AMD's cores. Each sum keeps its bits.
//
//     row 0   | filters 0-15 | 16-23 of row 0, 16-23 of row 1 |
//     row 1   | filters 0-15 |

#pragma once

#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

/// Narrower vectors divide the usual numbers of filters.
inline constexpr bool shares_half_vectors = vector_bytes == 64;

constexpr bool ends_in_half_vector(int64_t filters) {
  return (filters - 1) % float_lanes < float_lanes / 2;
}

/// One step of the depth. `sums` run `[row][vector]`, and `input(row)` gives a broadcast value.
template <auto Multiply, int Vectors, int Count, class Input>
HWY_INLINE void add_sharing_halves(Floats (&sums)[Count], const Input& input,
                                   const float* weights) {
  constexpr int last = Vectors - 1;
  Floats taps[Vectors];
  repeat<last>([&](int vector) STRIDEWISE_INLINE {
    taps[vector] = load_lanes(weights + vector * float_lanes);
  });
  const auto half = hn::LoadU(hn::Half<hn::ScalableTag<float>>(), weights + last * float_lanes);
  taps[last] = hn::Combine(floats, half, half);

  repeat<(Count / Vectors + 1) / 2>([&](int pair) STRIDEWISE_INLINE {
    const auto add_row = [&](int row) STRIDEWISE_INLINE {
      const Floats value = input(row);
      repeat<last>([&](int vector) STRIDEWISE_INLINE {
        Floats& sum = sums[row * Vectors + vector];
        sum = Multiply(value, taps[vector], sum);
      });
      return value;
    };
    const Floats first = add_row(2 * pair);
    const bool is_alone = 2 * pair + 1 == Count / Vectors;
    Floats& shared = sums[2 * pair * Vectors + last];
    shared = Multiply(is_alone ? first : hn::ConcatUpperLower(floats, add_row(2 * pair + 1), first),
                      taps[last], shared);
  });
}

/// After the last step, gives each row its own.
template <int Vectors, int Count>
HWY_INLINE void separate_halves(Floats (&sums)[Count]) {
  repeat<Count / Vectors / 2>([&](int pair) STRIDEWISE_INLINE {
    const Floats shared = sums[(2 * pair + 1) * Vectors - 1];
    sums[(2 * pair + 2) * Vectors - 1] = hn::ConcatUpperUpper(floats, shared, shared);
  });
}

}  // namespace
}  // namespace stridewise::kernels
