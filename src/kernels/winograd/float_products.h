// The products between Winograd's transforms. Part of float.cc.

#pragma once

#include "kernels/simd/half_vectors.h"
#include "kernels/winograd/float.h"
#include "kernels/winograd/points.h"

namespace stridewise::kernels {
namespace {

// With two vectors of weights and one broadcast input, this many rows of sums fill the registers.
inline constexpr int register_tiles = (vector_registers - 4) / WinogradKernels::filter_vectors;

// One register tile's share of a short sum.
struct ProductPass {
  const float* inputs;
  int64_t slab_stride;
  const float* weights;
  int64_t depth;
  float* sums;
  bool adds;

  // Weights to bring into the cache meanwhile, and how far that moves on per step.
  const float* upcoming;
  int64_t upcoming_step;

  float scale = 1;  // Of the sums.

  // Kept taps are the coefficients of a polynomial, whose values at `point` and at `-point` are
  // weights. A tile that evaluates them multiplies by the first, and leaves the second in
  // `opposite`.
  int64_t tap_stride = 0;
  float point = 0;
  float* opposite = nullptr;
};

template <int Rows, int Vectors, bool Evaluates, bool SharesHalves>
HWY_NOINLINE void multiply_tile(const ProductPass& pass) {
  Floats sums[Rows * Vectors];
  repeat<Rows * Vectors>([&](int index) STRIDEWISE_INLINE { sums[index] = splat(0); });

  const float* slab = pass.inputs;
  const float* weights = pass.weights;
  const float* upcoming = pass.upcoming;
  const int64_t upcoming_step = pass.upcoming_step;
  const int64_t tap_stride = pass.tap_stride;
  const Floats point = splat(pass.point);
  const Floats square = splat(pass.point * pass.point);
  float* opposite = pass.opposite;

  // Half of this is additions, for which AMD's cores have units that the products leave idle.
  const auto weight_at = [&](const float* first) STRIDEWISE_INLINE {
    if constexpr (Evaluates) {
      const Floats even = hn::MulAdd(load_lanes(first + 2 * tap_stride), square, load_lanes(first));
      const Floats odd = hn::Mul(load_lanes(first + tap_stride), point);
      store_lanes(hn::Sub(even, odd), opposite);
      opposite += float_lanes;
      return hn::Add(even, odd);
    } else {
      return load_lanes(first);
    }
  };
  const auto add_step = [&](const float* input) STRIDEWISE_INLINE {
    if constexpr (SharesHalves) {
      add_sharing_halves<add_product, Vectors>(
          sums, [&](int row) STRIDEWISE_INLINE { return splat(input[row * float_lanes]); },
          weights);
      weights += Vectors * float_lanes;
      return;
    }
    Floats taps[Vectors];
    repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
      taps[vector] = weight_at(weights + vector * float_lanes);
    });
    weights += Vectors * float_lanes;

    repeat<Rows * Vectors>([&](int index) STRIDEWISE_INLINE {
      const Floats value = splat(input[index / Vectors * float_lanes]);
      sums[index] = add_product(value, taps[index % Vectors], sums[index]);
    });
  };

  // With 16 registers a step is so short that counting it shows, so a slab is one turn. Where the
  // weights to come need a prefetch on every step, those are what the tile waits for.
  int64_t left = pass.depth;
  if (vector_registers == 16 && Rows >= 4 && upcoming_step <= 8) {
    for (; left >= float_lanes; left -= float_lanes, slab += pass.slab_stride) {
      repeat<float_lanes>([&](int step) STRIDEWISE_INLINE {
        if (step % 2 == 0) {
          __builtin_prefetch(upcoming + step * upcoming_step, 0, 2);
        }
        add_step(slab + step);
      });
      upcoming += float_lanes * upcoming_step;
    }
  }

  for (; left > 0; left -= float_lanes, slab += pass.slab_stride) {
    // A tile's next slab lies beyond those of the other tiles, where no hardware looks for it.
    if constexpr (vector_bytes == 64) {
      prefetch_strided<Rows>(slab + pass.slab_stride, float_lanes);
    }

    const float* input = slab;
    const float* const end = slab + HWY_MIN(left, float_lanes);
    do {
      __builtin_prefetch(upcoming, 0, 2);
      if constexpr (Vectors * vector_bytes > 64 && !Evaluates) {
        __builtin_prefetch(upcoming + float_lanes, 0, 2);
      }
      upcoming += upcoming_step;
      add_step(input);
    } while (++input != end);
  }

  if constexpr (SharesHalves) {
    separate_halves<Vectors>(sums);
  }
  if (pass.scale != 1) {
    const Floats scale = splat(pass.scale);
    repeat<Rows * Vectors>([&](int index)
                               STRIDEWISE_INLINE { sums[index] = hn::Mul(sums[index], scale); });
  }

  float* const result = pass.sums;
  if (pass.adds) {
    repeat<Rows * Vectors>([&](int index) STRIDEWISE_INLINE {
      sums[index] = hn::Add(sums[index], load_lanes(result + index * float_lanes));
    });
  }
  repeat<Rows * Vectors>(
      [&](int index) STRIDEWISE_INLINE { store_lanes(sums[index], result + index * float_lanes); });
}

// Cuts a block's tiles into register tiles of about the same height.
template <int Vectors>
struct RegisterRounds {
  explicit HWY_INLINE RegisterRounds(const PointProducts& all)
      : products(all),
        count((all.tiles + register_tiles - 1) / register_tiles),
        rows((all.tiles + count - 1) / count) {}

  // Multiplies at one point, from depth `first` on. `upcoming()` is what each round prefetches.
  template <bool Evaluates, class Upcoming>
  HWY_INLINE void run(ProductPass& pass, int64_t point, int64_t first,
                      const Upcoming& upcoming) const {
    pass.inputs = products.inputs + point * products.input_point_stride + first * products.tiles;
    pass.slab_stride = products.tiles * float_lanes;
    pass.sums = products.sums + point * products.sum_point_stride;
    pass.adds = first > 0;

    for (int64_t tile = 0; tile < products.tiles; tile += rows) {
      pass.upcoming = upcoming();
      with_constant<register_tiles>(HWY_MIN(rows, products.tiles - tile), [&](auto height) {
        constexpr bool may_share = shares_half_vectors && Vectors > 1 && !Evaluates && height > 6;
        ends_in_half_vector(products.filters)
            ? multiply_tile<height, Vectors, Evaluates, may_share>(pass)
            : multiply_tile<height, Vectors, Evaluates, false>(pass);
      });
      pass.inputs += rows * float_lanes;
      pass.sums += rows * Vectors * float_lanes;
    }
  }

  const PointProducts& products;
  int64_t count;
  int64_t rows;
};

// The weights are read once, in order. Each register tile fetches its share of those to come.
template <int Vectors>
void multiply(const PointProducts& products) {
  constexpr int64_t width = Vectors * float_lanes;
  constexpr int64_t longest = WinogradKernels::longest_sum;
  const RegisterRounds<Vectors> rounds(products);

  ProductPass pass;
  pass.weights = products.weights;
  pass.upcoming_step = (width + rounds.count - 1) / rounds.count;

  for (int64_t index = 0; index < products.run_count; ++index) {
    const DepthRun run = products.runs[index];
    pass.depth = run.count;

    int64_t round = 0;
    rounds.template run<false>(pass, run.point, run.first, [&]() STRIDEWISE_INLINE {
      return pass.weights + longest * width + round++ * pass.depth * pass.upcoming_step;
    });
    pass.weights += pass.depth * width;
  }
}

// A stretch of each kept tap is fetched once, and serves all the points of their axis. Meanwhile
// the register tiles take turns among the taps, to fetch the next stretches.
template <int Vectors>
void multiply_kept_taps(const PointProducts& products) {
  constexpr int64_t width = Vectors * float_lanes;
  constexpr int64_t longest = WinogradKernels::longest_sum_of_kept_taps;
  constexpr int taps = WinogradKernels::kept_taps;
  const RegisterRounds<Vectors> rounds(products);

  const WinogradPoints points = winograd_points(products.evaluated_points);
  const int64_t inner_points = products.points / points.count;
  float scales[most_points];
  for (int outer = 0; outer < points.count; ++outer) {
    scales[outer] = static_cast<float>(points.weight_factor(outer, 0, 1));
  }

  const int64_t rounds_per_tap = points.count * rounds.count / taps;
  HWY_ALIGN float opposite[longest * width];
  ProductPass pass;
  pass.opposite = opposite;
  pass.tap_stride = inner_points * products.depth * width;
  pass.upcoming_step = (width + rounds_per_tap - 1) / rounds_per_tap;

  const float* stretch = products.weights;
  for (int64_t inner = 0; inner < inner_points; ++inner) {
    for (int64_t first = 0; first < products.depth; first += longest) {
      pass.depth = HWY_MIN(longest, products.depth - first);
      const float* const next = stretch + pass.depth * width;

      int64_t round = -1;
      const auto upcoming = [&]() STRIDEWISE_INLINE {
        ++round;
        return next + round % taps * pass.tap_stride +
               round / taps * pass.depth * pass.upcoming_step;
      };

      for (int outer = 0; outer < points.count; ++outer) {
        const int64_t point = outer * inner_points + inner;
        pass.point = static_cast<float>(points.value(outer));
        pass.scale = scales[outer];

        // A negative point follows its opposite. Zero and infinity each take one tap as it is.
        pass.weights = pass.point < 0             ? opposite
                       : outer < points.count - 1 ? stretch
                                                  : stretch + (taps - 1) * pass.tap_stride;
        pass.point > 0 ? rounds.template run<true>(pass, point, first, upcoming)
                       : rounds.template run<false>(pass, point, first, upcoming);
      }
      stretch = next;
    }
  }
}

}  // namespace
}  // namespace stridewise::kernels
