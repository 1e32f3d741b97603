// A register tile of float32 sums, from its first step to its store. Part of float.cc.

#pragma once

#include "kernels/gemm/float.h"
#include "kernels/simd/half_vectors.h"

namespace stridewise::kernels {
namespace {

// A register tile is rows by vectors of sums. Two FMA units need eight in flight.
inline constexpr int full_rows = 6;

// A narrower tile can be taller, until the general registers for its lines run out.
constexpr int rows_for(int vectors) {
  return vectors == panel_vectors ? full_rows : 8;
}

// From this depth on a tile has time to fetch its outputs, and the instructions do not show.
inline constexpr int64_t least_depth_to_prefetch = 48;

using Product = Floats (*)(Floats input, Floats weight, Floats sum);

HWY_INLINE Floats multiply_floats(Floats input, Floats weight, Floats sum) {
  return add_product(input, weight, sum);
}

// The same, for tiles in which GCC would let the sums wander even among 32 registers.
HWY_INLINE Floats multiply_floats_in_place(Floats input, Floats weight, Floats sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(input.raw), "v"(weight.raw));
  return sum;
#else
  return add_product(input, weight, sum);
#endif
}

// Words travel in the lanes of float vectors, whatever they hold.
HWY_INLINE const float* as_lanes(const void* words) {
  return static_cast<const float*>(words);
}

// The sums that live in registers.
template <int Rows, int Vectors, bool LanesAreFilters = true>
struct Tile {
  HWY_INLINE Tile() {
    for_each([](Floats& sum, int, int) STRIDEWISE_INLINE { sum = splat(0); });
  }

  template <class Body>
  HWY_INLINE void for_each(const Body& body) {
    repeat<Rows * Vectors>(
        [&](int index) STRIDEWISE_INLINE { body(sums[index], index / Vectors, index % Vectors); });
  }

  // Completes the sums and stores them. For each, `locate(where)(row, vector)` gives its offset
  // and `bias(row, vector)` its bias; `count(vector)` is how many of its lanes exist.
  template <class Locate, class Bias, class Count>
  HWY_INLINE void finish(const GemmPanel& panel, const Locate& locate, const Bias& bias,
                         const Count& count) {
    // Without masks a partial vector takes branches, which whole tiles should not pay for.
    if constexpr (vector_bytes < 64) {
      bool is_whole = true;
      repeat<Vectors>([&](int vector)
                          STRIDEWISE_INLINE { is_whole &= count(vector) >= float_lanes; });
      if (HWY_LIKELY(is_whole)) {
        finish_lanes(panel, locate, bias,
                     [](int /*vector*/) STRIDEWISE_INLINE { return float_lanes; });
        return;
      }
    }
    finish_lanes(panel, locate, bias, count);
  }

  template <class Locate, class Bias, class Count>
  HWY_INLINE void finish_lanes(const GemmPanel& panel, const Locate& locate, const Bias& bias,
                               const Count& count) {
    if (const Sums previous = panel.previous; previous.data != nullptr) {
      const auto offset = locate(previous);
      for_each([&](Floats& sum, int row, int vector) STRIDEWISE_INLINE {
        sum = hn::Add(sum, load_lanes(previous.data + offset(row, vector)));
      });
    } else {
      for_each([&](Floats& sum, int row, int vector)
                   STRIDEWISE_INLINE { sum = hn::Add(sum, bias(row, vector)); });
    }

    const Sums result = panel.result;
    with_epilogue(sums, panel.epilogue, [&](const float* residual) STRIDEWISE_INLINE {
      const auto offset = locate(result);
      for_each([&](Floats& sum, int row, int vector) STRIDEWISE_INLINE {
        sum = hn::Add(sum, load_lanes(residual + offset(row, vector), count(vector)));
      });
    });

    const auto offset = locate(result);
    if (can_round && LanesAreFilters && panel.epilogue.rounds) {
      // A row's vectors lie side by side in the output.
      for_each([&](Floats& sum, int row, int vector) STRIDEWISE_INLINE {
        uint16_t* const place = as_bfloat16(result.data) + offset(row, vector);
        if (vector % 2 != 0) {
          store_bfloat16(sums[row * Vectors + vector - 1], sum, place - float_lanes,
                         float_lanes + count(vector));
        } else if (vector == Vectors - 1) {
          store_bfloat16(sum, place, count(vector));
        }
      });
      return;
    }
    for_each([&](Floats& sum, int row, int vector) STRIDEWISE_INLINE {
      store_lanes(sum, result.data + offset(row, vector), count(vector));
    });
  }

  Floats sums[Rows * Vectors];
};

// A tile of pixels by vectors of filters. Up to `Spare` of its last rows may lie past the panel's
// lines, and then repeat the last of those. `walk(add_step)` brings it the steps of the depth.
template <Product Multiply, int Rows, int Vectors, int Spare, bool SharesHalves, class Walk>
HWY_INLINE void filters_tile(const GemmPanel& panel, int64_t first_line, const Walk& walk) {
  const auto existing = [&](int row) STRIDEWISE_INLINE -> int64_t {
    return row >= Rows - Spare ? HWY_MIN(row, panel.lines - 1 - first_line) : row;
  };
  const float* lines[Rows];
  repeat<Rows>([&](int row) STRIDEWISE_INLINE {
    lines[row] = pinned(as_lanes(panel.input) + panel.line_offsets[first_line + existing(row)]);
  });

  // The tables are read once, since for all that the compiler knows any store could change them.
  const auto locate = [&](const Sums& where) STRIDEWISE_INLINE {
    const int64_t* const table = pinned(where.line_offsets + first_line);
    int64_t starts[Rows];
    repeat<Rows>([&](int row) STRIDEWISE_INLINE { starts[row] = table[existing(row)]; });
    return [=](int row, int vector)
               STRIDEWISE_INLINE { return starts[row] + vector * float_lanes; };
  };

  // A panel's outputs lie too far apart for the hardware's prefetchers.
  const auto prefetch_outputs = [&](const auto* first) STRIDEWISE_INLINE {
    const auto offset = locate(panel.result);
    repeat<Rows>([&](int row) STRIDEWISE_INLINE { __builtin_prefetch(first + offset(row, 0)); });
  };
  if (panel.depth >= least_depth_to_prefetch) {
    if (can_round && panel.epilogue.rounds) {
      prefetch_outputs(as_bfloat16(panel.result.data));
    } else {
      prefetch_outputs(panel.result.data);
    }
    if (panel.epilogue.residual != nullptr) {
      prefetch_outputs(panel.epilogue.residual);
    }
  }

  constexpr bool wanders = Multiply == multiply_floats && Vectors == 2 && Rows >= full_rows;
  constexpr Product multiply = wanders ? multiply_floats_in_place : Multiply;

  // Two units of `vdpbf16ps` need twelve sums in flight. So in a tile of one vector, the even steps
  // and the odd ones each have their own. The widening kernel must give the same bits.
  constexpr bool alternates = Multiply != multiply_floats && Vectors == 1;

  Tile<Rows, Vectors> tile;
  Tile<Rows, Vectors> other;
  walk([&](int64_t offset, const float* weights) STRIDEWISE_INLINE {
    if constexpr (SharesHalves) {
      add_sharing_halves<multiply, Vectors>(
          tile.sums, [&](int row) STRIDEWISE_INLINE { return splat(lines[row][offset]); }, weights);
      return;
    }
    Floats taps[Vectors];
    repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
      taps[vector] = load_lanes(weights + vector * float_lanes);
    });
    tile.for_each([&](Floats& sum, int row, int vector) STRIDEWISE_INLINE {
      sum = multiply(splat(lines[row][offset]), taps[vector], sum);
    });
    if constexpr (alternates) {
      repeat<Rows>([&](int row) STRIDEWISE_INLINE { std::swap(tile.sums[row], other.sums[row]); });
    }
  });
  if constexpr (SharesHalves) {
    separate_halves<Vectors>(tile.sums);
  } else if constexpr (alternates) {
    tile.for_each([&](Floats& sum, int row, int /*vector*/)
                      STRIDEWISE_INLINE { sum = hn::Add(sum, other.sums[row]); });
  }

  const int64_t last_lanes = panel.filters - (Vectors - 1) * float_lanes;
  tile.finish(
      panel, locate,
      [&](int /*row*/, int vector)
          STRIDEWISE_INLINE { return load_lanes(panel.bias + vector * float_lanes); },
      [&](int vector)
          STRIDEWISE_INLINE { return vector < Vectors - 1 ? float_lanes : last_lanes; });
}

}  // namespace
}  // namespace stridewise::kernels
