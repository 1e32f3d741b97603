#include "kernels/conv.h"

#include "kernels/simd.h"

namespace stridewise::kernels {
namespace {

using D = hn::ScalableTag<float>;
using Vector = hn::Vec<D>;
constexpr D d;
constexpr int64_t lanes = lanes_of<D>;

// A register tile is rows by vectors of sums. Two FMA units need eight in flight, and the operands
// need a register per vector and one more: 6 by 4 fills 32 registers, and 6 by 2 fills 16.
constexpr int max_vectors = vector_registers == 32 ? 4 : 2;
constexpr int full_rows = 6;

// A narrower tile can be taller, until the general registers for its lines run out.
constexpr int rows_for(int vectors) {
  return vectors == max_vectors ? full_rows : 8;
}

// Calls `body` with `value`, which is from 1 to `Max`, as a constant.
template <int Max, class Body>
HWY_INLINE void with_constant(int64_t value, const Body& body) {
  if constexpr (Max > 1) {
    if (value < Max) {
      with_constant<Max - 1>(value, body);
      return;
    }
  }
  body(std::integral_constant<int, Max>());
}

// Cuts `count` into tiles of at most `Max`. The last two share what is left, because a tile of one
// or two has too few sums to hide the latency.
template <int Max, class Body>
HWY_INLINE void for_each_tile(int64_t count, const Body& body) {
  for (int64_t first = 0; first < count;) {
    const int64_t left = count - first;
    const int64_t size = left <= Max ? left : left < Max + Max / 2 + 1 ? (left + 1) / 2 : Max;
    with_constant<Max>(size, [&](auto constant) STRIDEWISE_INLINE { body(first, constant); });
    first += size;
  }
}

template <int Rows, int Vectors, class Body>
HWY_INLINE void for_each_sum(const Body& body) {
  unroll<Rows>([&](int row) STRIDEWISE_INLINE {
    unroll<Vectors>([&](int vector) STRIDEWISE_INLINE { body(row, vector); });
  });
}

HWY_INLINE void store_some(Vector value, float* destination, int64_t count) {
  if (count >= lanes) {
    hn::StoreU(value, d, destination);
  } else {
    store_first(value, d, destination, count);
  }
}

// Keeps a pointer in a register of its own. The compiler would otherwise add each line's offset to
// each depth offset, which takes ports from the FMAs.
HWY_INLINE const float* pinned(const float* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// A tile of pixels by vectors of filters. If `Depthwise`, each filter reads its own channel.
template <bool Depthwise, int Rows, int Vectors>
HWY_NOINLINE void filters_tile(const ConvPanel& panel, int64_t first_line, const float* upcoming) {
  const float* lines[Rows];
  unroll<Rows>([&](int row) STRIDEWISE_INLINE {
    lines[row] = pinned(panel.input + panel.line_offsets[first_line + row]);
  });

  Vector sums[Rows][Vectors];
  for_each_sum<Rows, Vectors>([&](int row, int vector)
                                  STRIDEWISE_INLINE { sums[row][vector] = hn::Zero(d); });

  const float* weights = panel.weights;
  const int64_t* offset = panel.depth_offsets;
  const int64_t* const end = offset + panel.depth;
  do {
    Vector taps[Vectors];
    unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
      taps[vector] = hn::LoadU(d, weights + vector * lanes);
    });
    weights += Vectors * lanes;

    if constexpr (!Depthwise) {
      __builtin_prefetch(upcoming, 0, 2);
      upcoming += lanes / 2;
    }

    for_each_sum<Rows, Vectors>([&](int row, int vector) STRIDEWISE_INLINE {
      const float* input = lines[row] + *offset;
      const Vector value = Depthwise ? hn::LoadU(d, input + vector * lanes) : hn::Set(d, *input);
      sums[row][vector] = hn::MulAdd(value, taps[vector], sums[row][vector]);
    });
  } while (++offset != end);

  const Sums previous = panel.previous;
  const Sums result = panel.result;
  const float* bias = panel.bias;
  const int64_t last_lanes = panel.filters - (Vectors - 1) * lanes;
  unroll<Rows>([&](int row) STRIDEWISE_INLINE {
    const int64_t line = first_line + row;
    const float* start = previous.data ? previous.data + previous.line_offsets[line] : bias;
    float* destination = result.data + result.line_offsets[line];
    unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
      const Vector total = hn::Add(sums[row][vector], hn::LoadU(d, start + vector * lanes));
      store_some(total, destination + vector * lanes, vector < Vectors - 1 ? lanes : last_lanes);
    });
  });
}

template <bool Depthwise>
void across_filters(const ConvPanel& panel) {
  with_constant<max_vectors>((panel.filters + lanes - 1) / lanes, [&](auto vectors) {
    // Each tile prefetches half a vector of the next weights per step, until they have all come.
    const int64_t share = panel.depth * lanes / 2;
    int64_t tile = 0;
    for_each_tile<rows_for(vectors)>(panel.lines, [&](int64_t first, auto rows) {
      const float* upcoming =
          tile < 2 * vectors ? panel.next_weights + tile * share : panel.weights;
      filters_tile<Depthwise, rows, vectors>(panel, first, upcoming);
      ++tile;
    });
  });
}

// Where a vector of pixels starts.
struct Place {
  int64_t line;
  int64_t pixel;
};

// A tile of filters by vectors of pixels, which need not come from one line. Advances `next`.
template <int Rows, int Vectors>
HWY_NOINLINE void pixels_tile(const ConvPanel& panel, Place& next) {
  Place places[Vectors];
  const float* columns[Vectors];
  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    places[vector] = next;
    columns[vector] = pinned(panel.input + panel.line_offsets[next.line] + next.pixel);
    next.pixel += lanes;
    if (next.pixel >= panel.line_pixels) {
      next = {next.line + 1, 0};
    }
  });

  Vector sums[Rows][Vectors];
  for_each_sum<Rows, Vectors>([&](int row, int vector)
                                  STRIDEWISE_INLINE { sums[row][vector] = hn::Zero(d); });

  const float* weights = panel.weights;
  const int64_t* offset = panel.depth_offsets;
  const int64_t* const end = offset + panel.depth;
  do {
    Vector values[Vectors];
    unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
      values[vector] = hn::LoadU(d, columns[vector] + *offset);
    });
    for_each_sum<Rows, Vectors>([&](int row, int vector) STRIDEWISE_INLINE {
      sums[row][vector] = hn::MulAdd(values[vector], hn::Set(d, weights[row]), sums[row][vector]);
    });
    weights += Rows;
  } while (++offset != end);

  const Sums previous = panel.previous;
  const Sums result = panel.result;
  const float* bias = panel.bias;
  const int64_t line_pixels = panel.line_pixels;
  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    const Place place = places[vector];
    const auto address = [&](const Sums& where, int row) STRIDEWISE_INLINE {
      return where.data + where.line_offsets[place.line] + place.pixel + row * where.filter_stride;
    };
    unroll<Rows>([&](int row) STRIDEWISE_INLINE {
      const Vector start =
          previous.data ? hn::LoadU(d, address(previous, row)) : hn::Set(d, bias[row]);
      store_some(hn::Add(sums[row][vector], start), address(result, row),
                 line_pixels - place.pixel);
    });
  });
}

void across_pixels(const ConvPanel& panel) {
  const int64_t count = panel.lines * ((panel.line_pixels + lanes - 1) / lanes);
  with_constant<full_rows>(panel.filters, [&](auto rows) {
    Place next = {0, 0};
    for_each_tile<max_vectors>(
        count, [&](int64_t /*first*/, auto vectors) { pixels_tile<rows, vectors>(panel, next); });
  });
}

}  // namespace

template <>
const ConvKernels& ConvKernels::compiled_for<this_isa>() {
  static constexpr ConvKernels table = {
      .lanes = kernels::lanes,
      .across_filters = {kernels::across_filters<false>, max_vectors * kernels::lanes},
      .across_pixels = {kernels::across_pixels, full_rows},
      .across_channels = {kernels::across_filters<true>, max_vectors * kernels::lanes},
  };
  return table;
}

}  // namespace stridewise::kernels
