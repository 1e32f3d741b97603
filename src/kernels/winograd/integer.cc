#include "kernels/winograd/integer.h"

#include "kernels/gemm/integer_dense.h"

namespace stridewise::kernels {
namespace {

constexpr int outputs = IntegerTile::outputs;
constexpr int side = IntegerTile::side;

template <class Vector>
HWY_INLINE Vector twice(Vector value) {
  return hn::Add(value, value);
}

// Read as coefficients of a polynomial, each result vanishes at every point but its own. Four of
// them have the factor 2x^2 - 3x - 2, and the other two x^3 - x.
HWY_INLINE void evaluate(Shorts (&values)[side]) {
  Shorts differences[4];
  Shorts quadratics[4];
  repeat<4>([&](int index) STRIDEWISE_INLINE {
    differences[index] = hn::Sub(values[index + 2], values[index]);
    quadratics[index] =
        hn::Sub(twice(hn::Sub(differences[index], values[index + 1])), values[index + 1]);
  });

  values[0] = hn::Sub(quadratics[2], quadratics[0]);
  values[1] = hn::Add(quadratics[2], quadratics[1]);
  values[2] = hn::Sub(quadratics[2], quadratics[1]);
  values[3] = hn::Add(twice(differences[2]), differences[1]);
  values[4] = hn::Sub(differences[2], twice(differences[1]));
  values[5] = hn::Sub(quadratics[3], quadratics[1]);
}

// Leaves the outputs in the first four values.
HWY_INLINE void interpolate(Words (&values)[side]) {
  const Words sum = hn::Add(values[1], values[2]);
  const Words difference = hn::Sub(values[1], values[2]);
  const Words plus = hn::Add(twice(values[3]), values[4]);
  const Words minus = hn::Sub(values[3], twice(values[4]));
  const Words first = hn::Add(values[3], hn::ShiftLeft<3>(values[4]));
  const Words last = hn::Sub(hn::ShiftLeft<3>(values[3]), values[4]);

  values[0] = hn::Add(hn::Add(values[0], sum), first);
  values[1] = hn::Add(difference, twice(minus));
  values[2] = hn::Add(sum, twice(plus));
  values[3] = hn::Add(hn::Add(values[5], difference), last);
}

HWY_INLINE Words divide_by_900(Words multiple) {
  constexpr uint32_t inverse_of_225 = 0x87654321;
  static_assert(inverse_of_225 * 225 == 1);
  return hn::ShiftRight<2>(
      hn::Mul(multiple, hn::Set(int32s, static_cast<int32_t>(inverse_of_225))));
}

void transform_input(const TileRow& shared, const int16_t* input, int16_t* points) {
  const TileRow tiles = shared;
  for (int64_t first = 0; first < tiles.columns; first += outputs, points += tiles.tile_stride) {
    for (int64_t channel = 0; channel < tiles.length; channel += 2 * word_lanes) {
      Shorts halfway[side][side];
      const int16_t* source = input + first * tiles.column_stride + channel;
      for (int column = 0; column < side; ++column, source += tiles.column_stride) {
        Shorts values[side];
        repeat<side>([&](int row) STRIDEWISE_INLINE {
          values[row] = hn::LoadU(int16s, source + row * tiles.row_stride);
        });
        evaluate(values);
        repeat<side>([&](int row) STRIDEWISE_INLINE { halfway[row][column] = values[row]; });
      }

      int16_t* destination = points + channel;
      for (int row = 0; row < side; ++row, destination += side * tiles.point_stride) {
        Shorts values[side];
        repeat<side>([&](int column) STRIDEWISE_INLINE { values[column] = halfway[row][column]; });
        evaluate(values);
        repeat<side>([&](int column) STRIDEWISE_INLINE {
          hn::StoreU(values[column], int16s, destination + column * tiles.point_stride);
        });
      }
    }
  }
}

// One vector of filters in one tile. Calls `keep(row, column, sums)` for each output.
template <class Keep>
HWY_INLINE void interpolate_tile(const int32_t* points, int64_t point_stride, const Keep& keep) {
  Words halfway[side][outputs];
  repeat<side>([&](int row) STRIDEWISE_INLINE {
    Words values[side];
    repeat<side>([&](int column) STRIDEWISE_INLINE {
      values[column] = hn::LoadU(int32s, points);
      points = pinned(points + point_stride);
    });
    interpolate(values);
    repeat<outputs>([&](int column) STRIDEWISE_INLINE { halfway[row][column] = values[column]; });
  });

  repeat<outputs>([&](int column) STRIDEWISE_INLINE {
    Words values[side];
    repeat<side>([&](int row) STRIDEWISE_INLINE { values[row] = halfway[row][column]; });
    interpolate(values);
    repeat<outputs>([&](int row)
                        STRIDEWISE_INLINE { keep(row, column, divide_by_900(values[row])); });
  });
}

void transform_output(const TileRow& shared, const int32_t* points, const int32_t* bias,
                      const IntegerEpilogue& epilogue, std::byte* output) {
  STRIDEWISE_DCHECK(shared.rows > 0 && shared.rows <= outputs);
  STRIDEWISE_DCHECK(shared.length > 0 && shared.length <= panel_vectors * word_lanes);
  const TileRow tiles = shared;
  const Requantizer requantizer(epilogue);
  const SumScales scales = epilogue.scales;
  const Result result = epilogue.result;
  const int64_t vectors = (tiles.length + word_lanes - 1) / word_lanes;

  for (int64_t first = 0; first < tiles.columns; first += outputs, points += tiles.tile_stride) {
    Words sums[outputs][outputs][panel_vectors];
    for (int64_t vector = 0; vector < vectors; ++vector) {
      const Words start = hn::LoadU(int32s, bias + vector * word_lanes);
      interpolate_tile(points + vector * word_lanes, tiles.point_stride,
                       [&](int row, int column, Words sum)
                           STRIDEWISE_INLINE { sums[row][column][vector] = hn::Add(sum, start); });
    }

    const int64_t columns = HWY_MIN(tiles.columns - first, outputs);
    with_constant<panel_vectors>(vectors, [&](auto count) STRIDEWISE_INLINE {
      for (int64_t row = 0; row < tiles.rows; ++row) {
        for (int64_t column = 0; column < columns; ++column) {
          std::byte* pixel =
              output + row * tiles.row_stride + (first + column) * tiles.column_stride;
          if (result == Result::quantized) {
            store_quantized<count>(sums[row][column], requantizer, scales, pixel, tiles.length);
          } else {
            if (result == Result::floats) {
              scale_sums<count>(sums[row][column], scales);
            }
            store_sums<count>(sums[row][column], pixel, tiles.length);
          }
        }
      }
    });
  }
}

}  // namespace

template <>
const IntegerWinogradKernels& IntegerWinogradKernels::compiled_for<this_isa>() {
  static constexpr IntegerWinogradKernels table = {kernels::transform_input,
                                                   kernels::transform_output};
  return table;
}

}  // namespace stridewise::kernels
