#include "kernels/gemm/float.h"

#include "kernels/gemm/float_skipping.h"
#include "kernels/gemm/float_tile.h"

namespace stridewise::kernels {
namespace {

// On AVX-512 a tile of pixels can also be half as wide and twice as tall.
constexpr int tallest_rows = vector_bytes == 64 ? 2 * full_rows : full_rows;

// A bfloat16 is the upper half of a float32. The second of a pair goes first, as in `vdpbf16ps`, so
// that both round alike.
HWY_INLINE Floats multiply_widened_pairs(Floats input, Floats weight, Floats sum) {
  const auto first = [](Floats pairs) STRIDEWISE_INLINE {
    return hn::BitCast(floats, hn::ShiftLeft<16>(hn::BitCast(integers, pairs)));
  };
  const auto second = [](Floats pairs) STRIDEWISE_INLINE {
    return hn::BitCast(floats, hn::And(hn::BitCast(integers, pairs), hn::Set(integers, -0x10000)));
  };
  return add_product(first(input), first(weight), add_product(second(input), second(weight), sum));
}

// As assembly, it needs no compiler flag that would let the instruction appear elsewhere.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define STRIDEWISE_BFLOAT16_PRODUCTS
HWY_INLINE Floats multiply_pairs(Floats input, Floats weight, Floats sum) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(input.raw), "v"(weight.raw));
  return sum;
}
#endif

// Brings a tile every step, and prefetches from `upcoming` on.
template <int Rows, int Vectors, class Add>
HWY_INLINE void walk_depth(const GemmPanel& panel, const float* upcoming, int64_t upcoming_step,
                           const Add& add) {
  const float* weights = as_lanes(panel.weights);
  const auto add_step = [&](int64_t offset) STRIDEWISE_INLINE {
    add(offset, weights);
    weights += Vectors * float_lanes;
  };
  const auto prefetch = [&](int64_t steps) STRIDEWISE_INLINE {
    __builtin_prefetch(upcoming, 0, 2);
    upcoming += steps * upcoming_step;
  };

  const int64_t* offset = panel.depth_offsets;
  const int64_t* const end = offset + panel.depth;

  // Short tiles are rare, and a panel of few tiles waits for its weights whatever the loop does.
  constexpr int steps_per_prefetch = Vectors * float_lanes > 32 ? 2 : steps_per_turn;
  if (Rows >= full_rows - 1 && upcoming_step * steps_per_prefetch <= 16) {
    const auto add_turn = [&](const auto& offset_of) STRIDEWISE_INLINE {
      repeat<steps_per_turn>([&](int step) STRIDEWISE_INLINE {
        if (step % steps_per_prefetch == 0) {
          prefetch(steps_per_prefetch);
        }
        add_step(offset_of(step));
      });
    };

    const int64_t whole = panel.depth & -steps_per_turn;
    if (panel.is_depth_contiguous) {
      for (int64_t first = *offset, last = first + whole; first != last; first += steps_per_turn) {
        add_turn([&](int step) STRIDEWISE_INLINE { return first + step; });
      }
      offset += whole;
    } else {
      for (const int64_t* const last = offset + whole; offset != last; offset += steps_per_turn) {
        add_turn([&](int step) STRIDEWISE_INLINE { return offset[step]; });
      }
    }
  }
  for (; offset != end; ++offset) {
    prefetch(1);
    add_step(*offset);
  }
}

// With short sums, even a call for each tile would show.
template <Product Multiply, int Rows, int Vectors, bool SharesHalves = false>
HWY_NOINLINE void filters_tiles(const GemmPanel& panel, int64_t first_line, int64_t count,
                                const float* upcoming, int64_t upcoming_step) {
  for (; count > 0; --count) {
    constexpr int spare = Vectors < panel_vectors ? 1 : 0;
    filters_tile<Multiply, Rows, Vectors, spare, SharesHalves>(
        panel, first_line, [&](const auto& add) STRIDEWISE_INLINE {
          walk_depth<Rows, Vectors>(panel, upcoming, upcoming_step, add);
        });
    first_line += Rows;
    upcoming += panel.depth * upcoming_step;
  }
}

template <Product Multiply>
void across_filters(const GemmPanel& panel) {
  STRIDEWISE_DCHECK(panel.lines > 0 && panel.depth > 0);
  STRIDEWISE_DCHECK(panel.filters > 0 && panel.filters <= panel_vectors * float_lanes);
  with_constant<panel_vectors>((panel.filters + float_lanes - 1) / float_lanes, [&](auto vectors) {
    // Each tile prefetches its share of the next weights, up to a cache line per step.
    const int64_t tiles = (panel.lines + rows_for(vectors) - 1) / rows_for(vectors);
    const int64_t step = HWY_MIN((vectors * float_lanes + tiles - 1) / tiles, 16);
    const float* upcoming = as_lanes(panel.next_weights);

    // Narrow panels are the rarer ones, and take rows in pairs, which halves their code.
    constexpr int unit = vectors < panel_vectors ? 2 : 1;
    for_each_run_of_tiles<rows_for(vectors) / unit>(
        (panel.lines + unit - 1) / unit, [&](int64_t first, int64_t count, auto units) {
          constexpr int rows = units * unit;
          constexpr bool may_share =
              shares_half_vectors && vectors > 1 && rows == rows_for(vectors);
          const auto run = ends_in_half_vector(panel.filters)
                               ? filters_tiles<Multiply, rows, vectors, may_share>
                               : filters_tiles<Multiply, rows, vectors>;
          run(panel, first * unit, count, upcoming, step);
          upcoming += count * panel.depth * step;
        });
  });
}

// Widened weights take twice the registers, which leaves room for four rows.
void widening_across_filters(const GemmPanel& panel) {
  STRIDEWISE_DCHECK(panel.filters > 0 && panel.filters <= panel_vectors * float_lanes);
  constexpr int rows = GemmKernels::widening_rows;
  with_constant<panel_vectors>((panel.filters + float_lanes - 1) / float_lanes, [&](auto vectors) {
    const int64_t tiles = panel.lines / rows;
    const int64_t step = HWY_MIN(vectors * float_lanes / HWY_MAX(tiles, 1), 16);
    const float* const upcoming = as_lanes(panel.next_weights);
    filters_tiles<multiply_widened_pairs, rows, vectors>(panel, 0, tiles, upcoming, step);
    filters_tiles<multiply_widened_pairs, 1, vectors>(panel, tiles * rows, panel.lines % rows,
                                                      upcoming, 0);
  });
}

#ifdef STRIDEWISE_BFLOAT16_PRODUCTS
constexpr auto dot_across_filters = across_filters<multiply_pairs>;
#else
constexpr auto dot_across_filters = widening_across_filters;
#endif

// Where a vector of pixels starts.
struct Place {
  int64_t line;
  int64_t pixel;
};

// A tile of filters by vectors of pixels, which need not come from one line. Advances `next`.
template <int Rows, int Vectors>
HWY_INLINE void pixels_tile(const GemmPanel& panel, Place& next) {
  const int64_t line_pixels = panel.line_pixels;
  Place places[Vectors];
  const float* columns[Vectors];
  repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
    places[vector] = next;
    columns[vector] = pinned(as_lanes(panel.input) + panel.line_offsets[next.line] + next.pixel);
    next.pixel += float_lanes;
    if (next.pixel >= line_pixels) {
      next = {next.line + 1, 0};
    }
  });

  Tile<Rows, Vectors, /*LanesAreFilters=*/false> tile;
  const float* weights = as_lanes(panel.weights);
  for_each_step<Vectors == panel_vectors && Rows >= 4>(
      panel.depth_offsets, panel.depth, [&](int64_t offset) STRIDEWISE_INLINE {
        Floats values[Vectors];
        repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
          values[vector] = load_lanes(columns[vector] + offset);
        });
        if constexpr (Rows > full_rows) {
          // Where the next tile's vectors end. No hardware follows so many planes.
          repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
            __builtin_prefetch(columns[vector] + offset + (Vectors + 1) * float_lanes - 1, 0, 2);
          });
        }
        tile.for_each([&](Floats& sum, int row, int vector) STRIDEWISE_INLINE {
          sum = add_product(values[vector], splat(weights[row]), sum);
        });
        weights += Rows;
      });

  tile.finish(
      panel,
      [&](const Sums& where) STRIDEWISE_INLINE {
        int64_t starts[Vectors];
        repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
          starts[vector] = where.line_offsets[places[vector].line] + places[vector].pixel;
        });
        return [starts, stride = where.filter_stride](int row, int vector)
                   STRIDEWISE_INLINE { return starts[vector] + row * stride; };
      },
      [&](int row, int /*vector*/) STRIDEWISE_INLINE { return splat(panel.bias[row]); },
      [&](int vector) STRIDEWISE_INLINE { return line_pixels - places[vector].pixel; });
}

// Returns where the next tile starts.
template <int Rows, int Vectors>
HWY_NOINLINE Place pixels_tiles(const GemmPanel& panel, Place next, int64_t count) {
  for (; count > 0; --count) {
    pixels_tile<Rows, Vectors>(panel, next);
  }
  return next;
}

void across_pixels(const GemmPanel& panel) {
  STRIDEWISE_DCHECK(panel.line_pixels > 0 && panel.depth > 0);
  STRIDEWISE_DCHECK(panel.filters > 0 && panel.filters <= tallest_rows);
  const int64_t count = panel.lines * ((panel.line_pixels + float_lanes - 1) / float_lanes);
  with_constant<tallest_rows>(panel.filters, [&](auto rows) {
    // A few filters need more pixels to keep eight sums in flight.
    constexpr int most_vectors =
        rows > full_rows ? panel_vectors / 2 : HWY_MAX(panel_vectors, (8 + rows - 1) / rows);
    Place next = {0, 0};
    for_each_run_of_tiles<most_vectors>(count, [&](int64_t /*first*/, int64_t tiles, auto vectors) {
      next = pixels_tiles<rows, vectors>(panel, next, tiles);
    });
  });
}

}  // namespace

template <>
const GemmKernels& GemmKernels::compiled_for<this_isa>() {
  static constexpr GemmKernels table = {
      .lanes = kernels::float_lanes,
      .across_filters = {kernels::across_filters<multiply_floats>,
                         panel_vectors * kernels::float_lanes},
      .skipping = kernels::skipping,
      .across_pixels = {kernels::across_pixels, full_rows},
      .tall_across_pixels = {tallest_rows > full_rows ? kernels::across_pixels : nullptr,
                             tallest_rows},
      .bfloat16_across_filters = {widening_across_filters, panel_vectors * kernels::float_lanes},
      .bfloat16_dot_across_filters = {dot_across_filters, panel_vectors * kernels::float_lanes,
                                      widening_across_filters},
  };
  return table;
}

}  // namespace stridewise::kernels
