#include "kernels/winograd/float.h"

#include "kernels/simd/tiles.h"
#include "kernels/winograd/float_products.h"
#include "kernels/winograd/points.h"

namespace stridewise::kernels {
namespace {

template <class Body>
HWY_INLINE void with_points(int points, const Body& body) {
  with_constant<most_points>(points, [&](auto count) STRIDEWISE_INLINE {
    if constexpr (count == 1 || count >= fewest_points) {
      body(count);
    }
  });
}

// Calls `body(source_offset, destination_offset)` for each line.
template <class Body>
HWY_INLINE void for_each_line(const LineSweep& sweep, const Body& body) {
  const auto steps = [](const Loop loop, int64_t from, int64_t to, const auto& inner)
                         STRIDEWISE_INLINE {
                           for (int64_t left = loop.count; left > 0; --left) {
                             inner(from, to);
                             from += loop.source_stride;
                             to += loop.destination_stride;
                           }
                         };
  steps(sweep.loops[3], 0, 0, [&](int64_t from3, int64_t to3) STRIDEWISE_INLINE {
    steps(sweep.loops[2], from3, to3, [&](int64_t from2, int64_t to2) STRIDEWISE_INLINE {
      steps(sweep.loops[1], from2, to2, [&](int64_t from1, int64_t to1) STRIDEWISE_INLINE {
        steps(sweep.loops[0], from1, to1, body);
      });
    });
  });
}

template <int Count>
HWY_INLINE void load_line(const float* source, int64_t stride, Floats (&line)[Count]) {
  repeat<Count>([&](int index) STRIDEWISE_INLINE {
    line[index] = load_lanes(source);
    source = pinned(source + stride);
  });
}

template <int Count, class Result>
HWY_INLINE void store_line(const Floats (&line)[Count], Result* destination, int64_t stride,
                           int kept = Count) {
  repeat<Count>([&](int index) STRIDEWISE_INLINE {
    if (index < kept) {
      store_lanes(line[index], destination);
      destination = pinned(destination + stride);
    }
  });
}

// Stores wait for their cache lines one after another, where prefetches wait together.
template <int Count>
HWY_INLINE void prefetch_results(const LineSweep& sweep, int64_t to) {
  if (vector_bytes == 64 && sweep.source != sweep.destination) {
    prefetch_strided<Count>(sweep.destination + to + float_lanes, sweep.destination_stride);
  }
}

// Every other vector from `first` on, weighted by the coefficients of `vanishing_on_pairs`.
template <int Points, int Skipped>
HWY_INLINE Floats weigh(const Floats (&line)[Points], int first) {
  constexpr WinogradPoints points = winograd_points(Points);
  constexpr WinogradPoints::Polynomial factors = points.vanishing_on_pairs(Skipped);
  constexpr int degree = points.pairs() - (Skipped >= 0 ? 1 : 0);

  Floats sum = line[first + 2 * degree];
  unroll<degree>([&](auto power) STRIDEWISE_INLINE {
    constexpr auto factor = static_cast<float>(factors[power]);
    sum = hn::MulAdd(line[first + 2 * power], splat(factor), sum);
  });
  return sum;
}

template <int Points>
HWY_INLINE void input_at_points(const Floats (&line)[Points], Floats (&result)[Points]) {
  if constexpr (Points == 1) {
    result[0] = line[0];
  } else {
    constexpr WinogradPoints points = winograd_points(Points);
    constexpr int shift = points.has_zero() ? 1 : 0;
    unroll<points.pairs()>([&](auto pair) STRIDEWISE_INLINE {
      constexpr auto point = static_cast<float>(points.positive[pair]);
      const Floats shared = weigh<Points, pair>(line, shift + 1);
      const Floats opposed = weigh<Points, pair>(line, shift);
      result[2 * pair] = hn::MulAdd(opposed, splat(point), shared);
      result[2 * pair + 1] = hn::NegMulAdd(opposed, splat(point), shared);
    });
    if constexpr (points.has_zero()) {
      result[Points - 2] = weigh<Points, -1>(line, 0);
    }
    result[Points - 1] = weigh<Points, -1>(line, shift);
  }
}

// A filter has at least two taps, unless there is no transform.
constexpr int most_outputs(int points) {
  return points == 1 ? 1 : points - 1;
}

constexpr float power_of(double base, int exponent) {
  return exponent == 0 ? 1 : static_cast<float>(base * power_of(base, exponent - 1));
}

// Calls `take(index, value)` for the first `kept` of a tile's `outputs`.
template <int Points, class Take>
HWY_INLINE void outputs_from_points(const Floats (&line)[Points], int outputs, int kept,
                                    const Take& take) {
  if constexpr (Points == 1) {
    take(0, line[0]);
  } else {
    constexpr WinogradPoints points = winograd_points(Points);

    // Even powers weigh a pair's sum, and odd powers its difference.
    Floats by_parity[2][points.pairs()];
    repeat<points.pairs()>([&](int pair) STRIDEWISE_INLINE {
      by_parity[0][pair] = hn::Add(line[2 * pair], line[2 * pair + 1]);
      by_parity[1][pair] = hn::Sub(line[2 * pair], line[2 * pair + 1]);
    });

    unroll<most_outputs(Points)>([&](auto output) STRIDEWISE_INLINE {
      if (output > 0 && output >= kept) {
        return;
      }
      Floats sum = output == 0 && points.has_zero() ? line[Points - 2] : splat(-0.0F);
      if (output > 0 && output == outputs - 1) {
        sum = line[Points - 1];
      }
      unroll<points.pairs()>([&](auto pair) STRIDEWISE_INLINE {
        constexpr float factor = power_of(points.positive[pair], decltype(output)::value);
        const Floats term = by_parity[output % 2][pair];
        sum = factor == 1 ? hn::Add(term, sum) : hn::MulAdd(term, splat(factor), sum);
      });
      take(output, sum);
    });
  }
}

template <int Points>
HWY_NOINLINE void transform_input(const LineSweep sweep) {
  for_each_line(sweep, [&](int64_t from, int64_t to) STRIDEWISE_INLINE {
    Floats line[Points];
    Floats result[Points];
    prefetch_results<Points>(sweep, to);
    load_line(sweep.source + from, sweep.source_stride, line);
    input_at_points(line, result);
    store_line(result, sweep.destination + to, sweep.destination_stride);
  });
}

template <int Points>
HWY_NOINLINE void transform_output(int outputs, int kept, const LineSweep sweep) {
  for_each_line(sweep, [&](int64_t from, int64_t to) STRIDEWISE_INLINE {
    Floats line[Points];
    load_line(sweep.source + from, sweep.source_stride, line);

    float* destination = sweep.destination + to;
    outputs_from_points(line, outputs, kept, [&](int /*index*/, Floats value) STRIDEWISE_INLINE {
      store_lanes(value, destination);
      destination = pinned(destination + sweep.destination_stride);
    });
  });
}

template <int Points>
HWY_NOINLINE void finish_output(int outputs, int kept, const LineSweep sweep,
                                const OutputFinish finish) {
  for_each_line(sweep, [&](int64_t from, int64_t to) STRIDEWISE_INLINE {
    for (int64_t filter = 0; filter < finish.vectors * float_lanes; filter += float_lanes) {
      Floats line[Points];
      load_line(sweep.source + from + filter, sweep.source_stride, line);

      const Floats bias = load_lanes(finish.bias + filter);
      Floats sums[most_outputs(Points)];
      repeat<most_outputs(Points)>([&](int index) STRIDEWISE_INLINE { sums[index] = bias; });

      outputs_from_points(line, outputs, kept, [&](int index, Floats value) STRIDEWISE_INLINE {
        sums[index] = hn::Add(value, bias);
      });

      with_epilogue(sums, finish.epilogue, [&](const float* residual) STRIDEWISE_INLINE {
        repeat<most_outputs(Points)>([&](int index) STRIDEWISE_INLINE {
          if (index < kept) {
            const int64_t offset = to + filter + index * sweep.destination_stride;
            sums[index] = hn::Add(sums[index], load_lanes(residual + offset));
          }
        });
      });
      if (can_round && finish.epilogue.rounds) {
        store_line(sums, as_bfloat16(sweep.destination) + to + filter, sweep.destination_stride,
                   kept);
      } else {
        store_line(sums, sweep.destination + to + filter, sweep.destination_stride, kept);
      }
    }
  });
}

template <int Points>
struct WeightFactors {
  constexpr WeightFactors() {
    for (int tap = 0; Points > 1 && tap < most_outputs(Points); ++tap) {
      for (int point = 0; point < Points; ++point) {
        by_tap[tap][point] =
            static_cast<float>(winograd_points(Points).weight_factor(point, tap, 0));
      }
    }
  }

  float by_tap[most_outputs(Points)][Points] = {};
};

template <int Points>
HWY_NOINLINE void transform_weights(int taps, int full_taps, const LineSweep sweep) {
  // Only the point at infinity depends on which tap is the last.
  static constexpr WeightFactors<Points> finite;
  WeightFactors<Points> all = finite;
  auto& factors = all.by_tap;
  factors[full_taps - 1][Points - 1] = 1;

  for_each_line(sweep, [&](int64_t from, int64_t to) STRIDEWISE_INLINE {
    prefetch_results<Points>(sweep, to);
    Floats result[Points];
    repeat<Points>([&](int point) STRIDEWISE_INLINE { result[point] = splat(0); });
    for (int tap = 0; tap < taps; ++tap) {
      const Floats weight = load_lanes(sweep.source + from + tap * sweep.source_stride);
      repeat<Points>([&](int point) STRIDEWISE_INLINE {
        result[point] = hn::MulAdd(weight, splat(factors[tap][point]), result[point]);
      });
    }
    store_line(result, sweep.destination + to, sweep.destination_stride);
  });
}

}  // namespace

template <>
const WinogradKernels& WinogradKernels::compiled_for<this_isa>() {
  static constexpr WinogradKernels table = {
      .lanes = kernels::float_lanes,
      .register_tiles = kernels::register_tiles,
      .transform_input =
          [](int points, const LineSweep& sweep) {
            with_points(points, [&](auto count) { kernels::transform_input<count>(sweep); });
          },
      .transform_weights =
          [](int points, int taps, int full_taps, const LineSweep& sweep) {
            with_points(points, [&](auto count) {
              kernels::transform_weights<count>(taps, full_taps, sweep);
            });
          },
      .transform_output =
          [](int points, int outputs, int kept, const LineSweep& sweep) {
            with_points(points, [&](auto count) {
              kernels::transform_output<count>(outputs, kept, sweep);
            });
          },
      .finish_output =
          [](int points, int outputs, int kept, const LineSweep& sweep,
             const OutputFinish& finish) {
            with_points(points, [&](auto count) {
              kernels::finish_output<count>(outputs, kept, sweep, finish);
            });
          },
      .multiply =
          [](const PointProducts& products) {
            const int64_t count = (products.filters + float_lanes - 1) / float_lanes;
            with_constant<WinogradKernels::filter_vectors>(count, [&](auto vectors) {
              products.evaluated_points > 0 ? multiply_kept_taps<vectors>(products)
                                            : kernels::multiply<vectors>(products);
            });
          },
  };
  return table;
}

}  // namespace stridewise::kernels
