#include "kernels/gemm/float64.h"

#include "kernels/simd/tiles.h"
#include "runtime/memory.h"

namespace stridewise::kernels {
namespace {

// A tile's sums leave room for one row of loaded vectors and one broadcast.
constexpr int double_vectors = vector_registers == 32 ? 4 : 2;
constexpr int double_rows = 6;
constexpr int double_pixel_columns = 4;

// Two FMA units with a latency of four need this many sums that do not wait for each other.
constexpr int sums_in_flight = 8;

HWY_INLINE Doubles broadcast_double(const double* source) {
  double value;
  __builtin_memcpy(&value, source, sizeof(value));
  return hn::Set(doubles, value);
}

// The first `count` lanes, or all if there are more.
HWY_INLINE Doubles load_doubles(const double* source, int64_t count = double_lanes) {
  return count >= double_lanes ? hn::LoadU(doubles, source) : load_first(doubles, source, count);
}

HWY_INLINE void store_doubles(Doubles value, double* destination, int64_t count) {
  count >= double_lanes ? hn::StoreU(value, doubles, destination)
                        : store_first(value, doubles, destination, count);
}

// Of a row of `count`, how many lanes fall to one of its vectors. Only the last can be short.
template <int Vectors>
HWY_INLINE int64_t lanes_in(int vector, int64_t count) {
  return vector + 1 < Vectors ? double_lanes : count - vector * double_lanes;
}

HWY_INLINE int64_t double_vectors_in(int64_t count) {
  return (count + double_lanes - 1) / double_lanes;
}

template <int Rows>
HWY_INLINE void find_double_lines(const DoublePanel& panel, int64_t first_line, int64_t offset,
                                  const double* (&lines)[Rows]) {
  repeat<Rows>([&](int row) STRIDEWISE_INLINE {
    lines[row] = pinned(panel.input + panel.line_offsets[first_line + row] + offset);
  });
}

template <int Rows, int Vectors>
HWY_NOINLINE void double_columns_tile(const DoublePanel& panel, int64_t first_line) {
  const double* lines[Rows];
  find_double_lines(panel, first_line, 0, lines);
  Doubles sums[Rows * Vectors];
  repeat<Rows * Vectors>([&](int index) STRIDEWISE_INLINE { sums[index] = hn::Zero(doubles); });

  const double* weights = panel.weights;
  for_each_step<false>(panel.depth_offsets, panel.depth, [&](int64_t offset) STRIDEWISE_INLINE {
    repeat<Rows * Vectors>([&](int index) STRIDEWISE_INLINE {
      sums[index] = hn::MulAdd(broadcast_double(lines[index / Vectors] + offset),
                               load_doubles(weights + index % Vectors * double_lanes), sums[index]);
    });
    weights += panel.weight_step;
  });

  const double* const bias = panel.bias;
  const int64_t columns = panel.columns;
  repeat<Rows>([&](int row) STRIDEWISE_INLINE {
    double* const line = panel.sums + panel.sum_offsets[first_line + row];
    repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
      const int64_t column = vector * double_lanes;
      const int64_t count = lanes_in<Vectors>(vector, columns);
      const Doubles start =
          bias != nullptr ? load_doubles(bias + column) : load_doubles(line + column, count);
      store_doubles(hn::Add(start, sums[row * Vectors + vector]), line + column, count);
    });
  });
}

void doubles_across_columns(const DoublePanel& panel) {
  with_constant<double_vectors>(double_vectors_in(panel.columns), [&](auto vectors) {
    for_each_tile<double_rows>(panel.lines, [&](int64_t line, auto rows) STRIDEWISE_INLINE {
      double_columns_tile<rows, decltype(vectors)::value>(panel, line);
    });
  });
}

template <bool Fuses>
HWY_INLINE void add_double_product(Doubles weight, Doubles value, Doubles& sum) {
  sum = Fuses ? hn::MulAdd(weight, value, sum) : hn::Add(sum, hn::Mul(weight, value));
}

template <int Columns, int Vectors, bool Fuses>
HWY_INLINE void double_pixels_tile(const DoublePanel& panel, const double* input, double* result,
                                   int64_t pixels) {
  Doubles sums[Columns * Vectors];
  repeat<Columns * Vectors>([&](int index) STRIDEWISE_INLINE {
    sums[index] = broadcast_double(panel.bias + index / Vectors);
  });

  const double* weights = panel.weights;
  for_each_step<false>(panel.depth_offsets, panel.depth, [&](int64_t offset) STRIDEWISE_INLINE {
    const double* const row = pinned(input + offset);
    repeat<Columns * Vectors>([&](int index) STRIDEWISE_INLINE {
      const Doubles weight = broadcast_double(weights + index / Vectors);
      const Doubles value = load_doubles(row + index % Vectors * double_lanes);
      add_double_product<Fuses>(weight, value, sums[index]);
    });
    weights += panel.weight_step;
  });

  repeat<Columns * Vectors>([&](int index) STRIDEWISE_INLINE {
    const int vector = index % Vectors;
    store_doubles(sums[index], result + index / Vectors * panel.column_step + vector * double_lanes,
                  lanes_in<Vectors>(vector, pixels));
  });
}

template <int Columns, bool Fuses>
HWY_NOINLINE void double_pixel_rows(const DoublePanel& shared) {
  // A copy can stay in registers.
  const DoublePanel panel = shared;
  constexpr int widest = HWY_MAX(sums_in_flight / Columns, double_vectors);
  for (int64_t line = 0; line < panel.lines; ++line) {
    const double* const input = panel.input + panel.line_offsets[line];
    double* const result = panel.sums + panel.sum_offsets[line];
    for_each_tile<widest>(double_vectors_in(panel.pixels),
                          [&](int64_t first, auto vectors) STRIDEWISE_INLINE {
                            const int64_t pixel = first * double_lanes;
                            double_pixels_tile<Columns, vectors, Fuses>(
                                panel, input + pixel, result + pixel, panel.pixels - pixel);
                          });
  }
}

template <int Vectors, bool Fuses>
HWY_NOINLINE void double_stack_tile(const DoublePanel& panel, int64_t first_line, int64_t pixel) {
  constexpr int height = StackedDepth::height;
  Doubles sums[height * Vectors];
  repeat<height * Vectors>([&](int index)
                               STRIDEWISE_INLINE { sums[index] = broadcast_double(panel.bias); });
  const double* weights[height];
  repeat<height>([&](int row) STRIDEWISE_INLINE { weights[row] = panel.weights; });

  const int64_t rows = HWY_MIN(panel.lines - first_line, height);
  for (const UpcomingRows& upcoming : panel.upcoming) {
    const int64_t bytes = Vectors * double_lanes * upcoming.pixel_step;
    for (int64_t byte = 0; byte < bytes; byte += cache_line_bytes) {
      const std::byte* const first = upcoming.first + pixel * upcoming.pixel_step + byte;
      repeat<height>([&](int row) STRIDEWISE_INLINE {
        __builtin_prefetch(first + (first_line + row) * upcoming.row_step, 0, 2);
      });
    }
  }

  const unsigned present = (1U << rows) - 1;
  const double* const input = panel.input + panel.line_offsets[first_line] + pixel;
  const uint8_t* next_readers = panel.stacked.readers;
  const auto add = [&](int64_t offset) STRIDEWISE_INLINE {
    // The input that only a missing row would read may be missing too.
    const unsigned readers = *next_readers++ & present;
    if (readers == 0) {
      return;
    }

    Doubles values[Vectors];
    repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
      values[vector] = load_doubles(input + offset + vector * double_lanes);
    });
    repeat<height>([&](int row) STRIDEWISE_INLINE {
      if (HWY_LIKELY((readers >> row & 1) != 0)) {
        const Doubles weight = broadcast_double(weights[row]++);
        repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
          add_double_product<Fuses>(weight, values[vector], sums[row * Vectors + vector]);
        });
      }
    });
  };
  for_each_step<false>(panel.stacked.offsets, panel.stacked.count, add);

  const int64_t pixels = panel.pixels - pixel;
  repeat<height>([&](int row) STRIDEWISE_INLINE {
    if (row < rows) {
      double* const result = panel.sums + panel.sum_offsets[first_line + row] + pixel;
      repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
        store_doubles(sums[row * Vectors + vector], result + vector * double_lanes,
                      lanes_in<Vectors>(vector, pixels));
      });
    }
  });
}

template <bool Fuses>
void doubles_across_pixels(const DoublePanel& panel) {
  if (panel.stacked.count == 0) {
    with_constant<Fuses ? double_pixel_columns : 1>(
        panel.columns, [&](auto columns) { double_pixel_rows<columns, Fuses>(panel); });
    return;
  }

  STRIDEWISE_DCHECK(panel.columns == 1 && panel.weight_step == 1);
  for (int64_t line = 0; line < panel.lines; line += StackedDepth::height) {
    for_each_tile<double_vectors>(
        double_vectors_in(panel.pixels), [&](int64_t first, auto vectors) STRIDEWISE_INLINE {
          double_stack_tile<vectors, Fuses>(panel, line, first * double_lanes);
        });
  }
}

template <int Rows>
HWY_NOINLINE void double_channels_tile(const DoublePanel& shared, int64_t first_line) {
  const DoublePanel panel = shared;
  for (int64_t column = 0; column < panel.columns; column += double_lanes) {
    const double* lines[Rows];
    find_double_lines(panel, first_line, column, lines);
    Doubles sums[Rows];
    repeat<Rows>([&](int row) STRIDEWISE_INLINE { sums[row] = load_doubles(panel.bias + column); });

    const double* weights = panel.weights + column;
    for_each_step<false>(panel.depth_offsets, panel.depth, [&](int64_t offset) STRIDEWISE_INLINE {
      repeat<Rows>([&](int row) STRIDEWISE_INLINE {
        sums[row] = hn::MulAdd(load_doubles(lines[row] + offset), load_doubles(weights), sums[row]);
      });
      weights += panel.weight_step;
    });

    repeat<Rows>([&](int row) STRIDEWISE_INLINE {
      store_doubles(sums[row], panel.sums + panel.sum_offsets[first_line + row] + column,
                    panel.columns - column);
    });
  }
}

void doubles_across_channels(const DoublePanel& panel) {
  for_each_tile<double_rows>(panel.lines, [&](int64_t line, auto rows) STRIDEWISE_INLINE {
    double_channels_tile<rows>(panel, line);
  });
}

}  // namespace

template <>
const DoubleKernels& DoubleKernels::compiled_for<this_isa>() {
  static constexpr DoubleKernels table = {.lanes = double_lanes,
                                          .tile_lines = double_rows,
                                          .max_columns = double_vectors * double_lanes,
                                          .max_pixel_columns = double_pixel_columns,
                                          .across_columns = doubles_across_columns,
                                          .across_pixels = doubles_across_pixels<true>,
                                          .across_pixels_unfused = doubles_across_pixels<false>,
                                          .across_channels = doubles_across_channels};
  return table;
}

}  // namespace stridewise::kernels
