#include "kernels/conv.h"

#include <cstring>

#include "kernels/simd.h"
#include "kernels/vector_math.h"

namespace stridewise::kernels {
namespace {

constexpr int64_t lanes = vector_bytes / sizeof(Word);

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

// Keeps a pointer in a register of its own. The compiler would otherwise add each line's offset to
// each depth offset, which takes ports from the FMAs.
HWY_INLINE const Word* pinned(const Word* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// Vectors of words, which hold floats or integers.
template <class T>
struct Arithmetic {
  static constexpr hn::ScalableTag<T> d{};
  using Vector = hn::Vec<hn::ScalableTag<T>>;

  static HWY_INLINE Vector load(const Word* words, int64_t count = lanes) {
    const auto* source = reinterpret_cast<const T*>(words);
    return count >= lanes ? hn::LoadU(d, source) : load_first(d, source, count);
  }

  static HWY_INLINE void store(Vector value, Word* words, int64_t count) {
    auto* destination = reinterpret_cast<T*>(words);
    count >= lanes ? hn::StoreU(value, d, destination) : store_first(value, d, destination, count);
  }

  static HWY_INLINE Vector broadcast(const Word* word) {
    T value;
    std::memcpy(&value, word, sizeof(value));
    return hn::Set(d, value);
  }

  static HWY_INLINE Vector multiply_add(Vector left, Vector right, Vector sum) {
    if constexpr (std::is_same_v<T, float>) {
      return hn::MulAdd(left, right, sum);
    } else {
      // Widening first keeps this exact, where multiplying bytes in pairs would saturate.
      const hn::ScalableTag<int16_t> pairs;
      Vector second = hn::Zero(d);
      const Vector first = hn::ReorderWidenMulAccumulate(
          d, hn::BitCast(pairs, left), hn::BitCast(pairs, right), hn::Zero(d), second);
      sum = hn::Add(sum, hn::RearrangeToOddPlusEven(first, second));

      // Left to itself, GCC computes all of a step's products before adding any, and spills them.
#if HWY_ARCH_X86
      asm volatile("" : "+v"(sum.raw));
#endif
      return sum;
    }
  }
};

// The sums that live in registers.
template <class T, int Rows, int Vectors>
struct Tile : Arithmetic<T> {
  using Math = Arithmetic<T>;
  using Vector = typename Math::Vector;

  HWY_INLINE Tile() {
    for_each([](Vector& sum, int, int) STRIDEWISE_INLINE { sum = hn::Zero(Math::d); });
  }

  // Loops that the compiler unrolls build faster than nested `unroll`s.
  template <class Body>
  HWY_INLINE void for_each(const Body& body) {
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
      for (int vector = 0; vector < Vectors; ++vector) {
        body(sums[row][vector], row, vector);
      }
    }
  }

  // Completes the sums and stores them. For each, `offset(where, row, vector)` locates it, and
  // `bias(row, vector)` gives its bias; `count(vector)` is how many of its lanes exist.
  template <class Offset, class Bias, class Count>
  HWY_INLINE void finish(const ConvPanel& panel, const Offset& offset, const Bias& bias,
                         const Count& count) {
    if (const Sums previous = panel.previous; previous.data != nullptr) {
      for_each([&](Vector& sum, int row, int vector) STRIDEWISE_INLINE {
        sum = hn::Add(sum, Math::load(previous.data + offset(previous, row, vector)));
      });
    } else {
      for_each([&](Vector& sum, int row, int vector)
                   STRIDEWISE_INLINE { sum = hn::Add(sum, bias(row, vector)); });
    }

    const Sums result = panel.result;
    if constexpr (std::is_same_v<T, float>) {
      if (const Word* residual = panel.residual) {
        for_each([&](Vector& sum, int row, int vector) STRIDEWISE_INLINE {
          sum = hn::Add(sum, Math::load(residual + offset(result, row, vector), count(vector)));
        });
      }
      if (panel.clips) {
        const Vector lowest = hn::Set(Math::d, panel.lowest);
        const Vector highest = hn::Set(Math::d, panel.highest);
        for_each([&](Vector& sum, int, int)
                     STRIDEWISE_INLINE { sum = clamp(sum, lowest, highest); });
      }
    }

    for_each([&](Vector& sum, int row, int vector) STRIDEWISE_INLINE {
      Math::store(sum, result.data + offset(result, row, vector), count(vector));
    });
  }

  Vector sums[Rows][Vectors];
};

// A tile of pixels by vectors of filters. If `Depthwise`, each filter reads its own channel.
template <class T, bool Depthwise, int Rows, int Vectors>
HWY_NOINLINE void filters_tile(const ConvPanel& panel, int64_t first_line, const Word* upcoming) {
  using Math = Arithmetic<T>;
  using Vector = typename Math::Vector;

  const Word* lines[Rows];
  unroll<Rows>([&](int row) STRIDEWISE_INLINE {
    lines[row] = pinned(panel.input + panel.line_offsets[first_line + row]);
  });

  Tile<T, Rows, Vectors> tile;
  const Word* weights = panel.weights;
  const int64_t* offset = panel.depth_offsets;
  const int64_t* const end = offset + panel.depth;
  do {
    Vector taps[Vectors];
    unroll<Vectors>([&](int vector)
                        STRIDEWISE_INLINE { taps[vector] = Math::load(weights + vector * lanes); });
    weights += Vectors * lanes;

    if constexpr (!Depthwise) {
      __builtin_prefetch(upcoming, 0, 2);
      upcoming += lanes / 2;
    }

    tile.for_each([&](Vector& sum, int row, int vector) STRIDEWISE_INLINE {
      const Word* input = lines[row] + *offset;
      const Vector value = Depthwise ? Math::load(input + vector * lanes) : Math::broadcast(input);
      sum = Math::multiply_add(value, taps[vector], sum);
    });
  } while (++offset != end);

  const int64_t last_lanes = panel.filters - (Vectors - 1) * lanes;
  tile.finish(
      panel,
      [&](const Sums& where, int row, int vector)
          STRIDEWISE_INLINE { return where.line_offsets[first_line + row] + vector * lanes; },
      [&](int /*row*/, int vector)
          STRIDEWISE_INLINE { return Math::load(panel.bias + vector * lanes); },
      [&](int vector) STRIDEWISE_INLINE { return vector < Vectors - 1 ? lanes : last_lanes; });
}

template <class T, bool Depthwise>
void across_filters(const ConvPanel& panel) {
  with_constant<max_vectors>((panel.filters + lanes - 1) / lanes, [&](auto vectors) {
    // Each tile prefetches half a vector of the next weights per step, until they have all come.
    const int64_t share = panel.depth * lanes / 2;
    int64_t tile = 0;

    // A depthwise tile is bound by its loads, so more rows would only add code.
    constexpr int most_rows = Depthwise ? 12 / max_vectors : rows_for(vectors);
    for_each_tile<most_rows>(panel.lines, [&](int64_t first, auto rows) {
      const Word* upcoming = tile < 2 * vectors ? panel.next_weights + tile * share : panel.weights;
      filters_tile<T, Depthwise, rows, vectors>(panel, first, upcoming);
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
  using Math = Arithmetic<float>;
  using Vector = Math::Vector;

  const int64_t line_pixels = panel.line_pixels;
  Place places[Vectors];
  const Word* columns[Vectors];
  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    places[vector] = next;
    columns[vector] = pinned(panel.input + panel.line_offsets[next.line] + next.pixel);
    next.pixel += lanes;
    if (next.pixel >= line_pixels) {
      next = {next.line + 1, 0};
    }
  });

  Tile<float, Rows, Vectors> tile;
  const Word* weights = panel.weights;
  const int64_t* offset = panel.depth_offsets;
  const int64_t* const end = offset + panel.depth;
  do {
    Vector values[Vectors];
    unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
      values[vector] = Math::load(columns[vector] + *offset);
    });
    tile.for_each([&](Vector& sum, int row, int vector) STRIDEWISE_INLINE {
      sum = Math::multiply_add(values[vector], Math::broadcast(weights + row), sum);
    });
    weights += Rows;
  } while (++offset != end);

  tile.finish(
      panel,
      [&](const Sums& where, int row, int vector) STRIDEWISE_INLINE {
        return where.line_offsets[places[vector].line] + places[vector].pixel +
               row * where.filter_stride;
      },
      [&](int row, int /*vector*/) STRIDEWISE_INLINE { return Math::broadcast(panel.bias + row); },
      [&](int vector) STRIDEWISE_INLINE { return line_pixels - places[vector].pixel; });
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
  constexpr int64_t widest = max_vectors * kernels::lanes;
  static constexpr ConvKernels table = {
      .lanes = kernels::lanes,
      .across_filters = {kernels::across_filters<float, false>, widest},
      .across_pixels = {kernels::across_pixels, full_rows},
      .across_channels = {kernels::across_filters<float, true>, widest},
      .integer_across_filters = {kernels::across_filters<int32_t, false>, widest},
      .integer_across_channels = {kernels::across_filters<int32_t, true>, widest},
  };
  return table;
}

}  // namespace stridewise::kernels
