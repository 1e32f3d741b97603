#include "kernels/winograd/rounded.h"

#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

constexpr int outputs_per_side = RoundedWinogradKernels::outputs;
constexpr int points_per_side = RoundedWinogradKernels::side;

// These three take `value(index)` along one axis, and give one result.

template <class Value>
HWY_INLINE Floats weight_at(int point, const Value& value) {
  if (point == 0 || point == 3) {
    return value(point == 0 ? 0 : 2);
  }
  const Floats ends = hn::Add(value(0), value(2));
  return hn::Mul(point == 1 ? hn::Add(ends, value(1)) : hn::Sub(ends, value(1)), splat(0.5F));
}

template <class Value>
HWY_INLINE Floats input_at(int point, const Value& value) {
  return point == 0   ? hn::Sub(value(0), value(2))
         : point == 1 ? hn::Add(value(1), value(2))
         : point == 2 ? hn::Sub(value(2), value(1))
                      : hn::Sub(value(1), value(3));
}

template <class Value>
HWY_INLINE Floats output_at(int output, const Value& value) {
  return output == 0 ? hn::Add(hn::Add(value(1), value(2)), value(0))
                     : hn::Sub(hn::Sub(value(1), value(2)), value(3));
}

void round_weights(const float* taps, int64_t channels, uint16_t* values, int64_t point_stride) {
  for (int64_t first = 0; first < channels; first += float_lanes) {
    repeat<points_per_side * points_per_side>([&](int point) STRIDEWISE_INLINE {
      const Floats weights = weight_at(point / points_per_side, [&](int row) STRIDEWISE_INLINE {
        return weight_at(point % points_per_side, [&](int column) STRIDEWISE_INLINE {
          return load_lanes(taps + (3 * row + column) * channels + first, channels - first);
        });
      });
      store_bfloat16(weights, values + point * point_stride + first, channels - first);
    });
  }
}

void round_inputs(const TileRow& shared, const float* input, uint16_t* values) {
  const TileRow tiles = shared;
  for (int64_t first = 0; first < tiles.columns; first += outputs_per_side) {
    for (int64_t channel = 0; channel < tiles.length; channel += 2 * float_lanes) {
      const float* const corner = input + first * tiles.column_stride + channel;
      uint16_t* destination = values + channel;
      repeat<points_per_side>([&](int row) STRIDEWISE_INLINE {
        Floats halfway[2][points_per_side];
        repeat<2 * points_per_side>([&](int index) STRIDEWISE_INLINE {
          const float* const top =
              corner + index / 2 * tiles.column_stride + index % 2 * float_lanes;
          halfway[index % 2][index / 2] = input_at(row, [&](int line) STRIDEWISE_INLINE {
            return load_lanes(top + line * tiles.row_stride);
          });
        });
        repeat<points_per_side>([&](int column) STRIDEWISE_INLINE {
          const auto half = [&](int vector) STRIDEWISE_INLINE {
            return input_at(column,
                            [&](int index) STRIDEWISE_INLINE { return halfway[vector][index]; });
          };
          store_bfloat16(half(0), half(1), destination);
          destination = pinned(destination + tiles.point_stride);
        });
      });
    }
    values += tiles.tile_stride;
  }
}

// `results` run `[row][column][vector]`.
template <int Vectors>
HWY_INLINE void outputs_of_tile(const float* sums, int64_t point_stride, const float* bias,
                                Floats (&results)[outputs_per_side * outputs_per_side * Vectors]) {
  repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
    Floats halfway[outputs_per_side][points_per_side];
    const float* source = sums + vector * float_lanes;
    repeat<points_per_side>([&](int row) STRIDEWISE_INLINE {
      Floats line[points_per_side];
      repeat<points_per_side>([&](int column) STRIDEWISE_INLINE {
        line[column] = load_lanes(source);
        source = pinned(source + point_stride);
      });
      repeat<outputs_per_side>([&](int column) STRIDEWISE_INLINE {
        halfway[column][row] =
            output_at(column, [&](int point) STRIDEWISE_INLINE { return line[point]; });
      });
    });
    repeat<outputs_per_side * outputs_per_side>([&](int pixel) STRIDEWISE_INLINE {
      const Floats sum = output_at(pixel / outputs_per_side, [&](int point) STRIDEWISE_INLINE {
        return halfway[pixel % outputs_per_side][point];
      });
      results[pixel * Vectors + vector] = hn::Add(sum, load_lanes(bias + vector * float_lanes));
    });
  });
}

template <int Vectors>
HWY_NOINLINE void finish_tiles(const TileRow tiles, const float* sums, const float* bias,
                               const Epilogue& epilogue, float* output) {
  const int64_t last_lanes = tiles.length - (Vectors - 1) * float_lanes;
  for (int64_t first = 0; first < tiles.columns;
       first += outputs_per_side, sums += tiles.tile_stride) {
    Floats results[outputs_per_side * outputs_per_side * Vectors];
    outputs_of_tile<Vectors>(sums, tiles.point_stride, bias, results);

    const auto for_each_existing = [&](const auto& body) STRIDEWISE_INLINE {
      repeat<outputs_per_side * outputs_per_side>([&](int pixel) STRIDEWISE_INLINE {
        const int64_t row = pixel / outputs_per_side;
        const int64_t column = first + pixel % outputs_per_side;
        if (row < tiles.rows && column < tiles.columns) {
          repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
            body(results[pixel * Vectors + vector],
                 row * tiles.row_stride + column * tiles.column_stride + vector * float_lanes,
                 vector < Vectors - 1 ? float_lanes : last_lanes);
          });
        }
      });
    };
    with_epilogue(results, epilogue, [&](const float* residual) STRIDEWISE_INLINE {
      for_each_existing([&](Floats& result, int64_t offset, int64_t count) STRIDEWISE_INLINE {
        result = hn::Add(result, load_lanes(residual + offset, count));
      });
    });
    const auto store = [&](auto* elements) STRIDEWISE_INLINE {
      for_each_existing([&](Floats& result, int64_t offset, int64_t count)
                            STRIDEWISE_INLINE { store_lanes(result, elements + offset, count); });
    };
    epilogue.rounds ? store(as_bfloat16(output)) : store(output);
  }
}

void finish_panel(const TileRow& tiles, const float* sums, const float* bias,
                  const Epilogue& epilogue, float* output) {
  STRIDEWISE_DCHECK(tiles.length > 0 && tiles.length <= panel_vectors * float_lanes);
  if constexpr (can_round) {
    with_constant<panel_vectors>((tiles.length + float_lanes - 1) / float_lanes, [&](auto vectors) {
      finish_tiles<vectors>(tiles, sums, bias, epilogue, output);
    });
  }
}

}  // namespace

template <>
const RoundedWinogradKernels& RoundedWinogradKernels::compiled_for<this_isa>() {
  static constexpr RoundedWinogradKernels table = {round_weights, round_inputs, finish_panel};
  return table;
}

}  // namespace stridewise::kernels
