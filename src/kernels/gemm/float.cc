#include "kernels/gemm/float.h"

#include "kernels/gemm/sparse_lines.h"
#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

// A register tile is rows by vectors of sums. Two FMA units need eight in flight, and the operands
// need a register per vector and one more: 6 by 4 fills 32 registers, and 6 by 2 fills 16.
constexpr int max_vectors = vector_registers == 32 ? 4 : 2;
constexpr int full_rows = 6;

// A narrower tile can be taller, until the general registers for its lines run out.
constexpr int rows_for(int vectors) {
  return vectors == max_vectors ? full_rows : 8;
}

// On AVX-512 a tile of pixels can also be half as wide and twice as tall.
constexpr int tallest_rows = vector_bytes == 64 ? 2 * full_rows : full_rows;

// From this depth on a tile has time to fetch its outputs, and the instructions do not show.
constexpr int64_t least_depth_to_prefetch = 48;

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

// Words travel in the lanes of float vectors, whatever they hold.
HWY_INLINE const float* as_lanes(const void* words) {
  return static_cast<const float*>(words);
}

// The sums that live in registers.
template <int Rows, int Vectors>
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
    // Without masks a partial vector takes a call, and code with calls keeps its sums on the stack.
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
    for_each([&](Floats& sum, int row, int vector) STRIDEWISE_INLINE {
      store_lanes(sum, result.data + offset(row, vector), count(vector));
    });
  }

  Floats sums[Rows * Vectors];
};

// A tile of pixels by vectors of filters. Up to `Spare` of its last rows may lie past the panel's
// lines, and then repeat the last of those. `walk(add_step)` brings it the steps of the depth.
template <Product Multiply, int Rows, int Vectors, int Spare, class Walk>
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
  const auto prefetch_outputs = [&](const float* first) STRIDEWISE_INLINE {
    const auto offset = locate(panel.result);
    repeat<Rows>([&](int row) STRIDEWISE_INLINE { __builtin_prefetch(first + offset(row, 0)); });
  };
  if (panel.depth >= least_depth_to_prefetch) {
    prefetch_outputs(panel.result.data);
    if (panel.epilogue.residual != nullptr) {
      prefetch_outputs(panel.epilogue.residual);
    }
  }

  constexpr bool wanders = Multiply == multiply_floats && Vectors == 2 && Rows >= full_rows;
  constexpr Product multiply = wanders ? multiply_floats_in_place : Multiply;

  Tile<Rows, Vectors> tile;
  walk([&](int64_t offset, const float* weights) STRIDEWISE_INLINE {
    Floats taps[Vectors];
    repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
      taps[vector] = load_lanes(weights + vector * float_lanes);
    });
    tile.for_each([&](Floats& sum, int row, int vector) STRIDEWISE_INLINE {
      sum = multiply(splat(lines[row][offset]), taps[vector], sum);
    });
  });

  const int64_t last_lanes = panel.filters - (Vectors - 1) * float_lanes;
  tile.finish(
      panel, locate,
      [&](int /*row*/, int vector)
          STRIDEWISE_INLINE { return load_lanes(panel.bias + vector * float_lanes); },
      [&](int vector)
          STRIDEWISE_INLINE { return vector < Vectors - 1 ? float_lanes : last_lanes; });
}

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
template <Product Multiply, int Rows, int Vectors>
HWY_NOINLINE void filters_tiles(const GemmPanel& panel, int64_t first_line, int64_t count,
                                const float* upcoming, int64_t upcoming_step) {
  for (; count > 0; --count) {
    constexpr int spare = Vectors < max_vectors ? 1 : 0;
    filters_tile<Multiply, Rows, Vectors, spare>(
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
  STRIDEWISE_DCHECK(panel.filters > 0 && panel.filters <= max_vectors * float_lanes);
  with_constant<max_vectors>((panel.filters + float_lanes - 1) / float_lanes, [&](auto vectors) {
    // Each tile prefetches its share of the next weights, up to a cache line per step.
    const int64_t tiles = (panel.lines + rows_for(vectors) - 1) / rows_for(vectors);
    const int64_t step = HWY_MIN((vectors * float_lanes + tiles - 1) / tiles, 16);
    const float* upcoming = as_lanes(panel.next_weights);

    // Narrow panels are the rarer ones, and take rows in pairs, which halves their code.
    constexpr int unit = vectors < max_vectors ? 2 : 1;
    for_each_run_of_tiles<rows_for(vectors) / unit>(
        (panel.lines + unit - 1) / unit, [&](int64_t first, int64_t count, auto units) {
          filters_tiles<Multiply, units * unit, vectors>(panel, first * unit, count, upcoming,
                                                         step);
          upcoming += count * panel.depth * step;
        });
  });
}

#if HWY_MAX_BYTES == 64

// Neighbouring pixels often agree on which channels are zero, so a tile leaves out the steps at
// which all its lines are. Three lines would wait for their weights.
constexpr int skipping_rows = 4;

// For each tile, how many steps it needs and then those steps. A vector may be written past them.
int64_t list_bytes(int64_t lines, int64_t depth, int64_t /*run_steps*/) {
  return (lines + skipping_rows - 1) / skipping_rows * (1 + depth) * 4 + vector_bytes;
}

int64_t list_steps(const GemmPanel& panel) {
  STRIDEWISE_DCHECK(panel.is_depth_contiguous);
  auto* lists = reinterpret_cast<int32_t*>(panel.skips.scratch);
  const float* const input = as_lanes(panel.input) + panel.depth_offsets[0];
  const int64_t depth = panel.depth;
  int64_t total = 0;
  for (int64_t first = 0; first < panel.lines; first += skipping_rows) {
    const float* lines[skipping_rows];
    repeat<skipping_rows>([&](int row) STRIDEWISE_INLINE {
      lines[row] = input + panel.line_offsets[HWY_MIN(first + row, panel.lines - 1)];
    });

    int32_t* end = lists + 1;
    auto steps = hn::Iota(integers, 0);
    for_each_vector(depth, [&](auto place) STRIDEWISE_INLINE {
      Floats bits = splat(0);
      repeat<skipping_rows>(
          [&](int row) STRIDEWISE_INLINE { bits = hn::Or(bits, place.load(floats, lines[row])); });
      const auto is_needed = hn::RebindMask(integers, hn::Not(hn::Eq(bits, splat(0))));
      hn::StoreU(hn::Compress(steps, is_needed), integers, end);
      end += hn::CountTrue(integers, is_needed);
      steps = hn::Add(steps, hn::Set(integers, float_lanes));
    });
    total += * lists = static_cast<int32_t>(end - lists - 1);
    lists = end;
  }
  return total;
}

template <int Vectors>
HWY_NOINLINE void skipping_tiles(const GemmPanel& panel) {
  constexpr int64_t width = Vectors * float_lanes;
  const int64_t tiles = (panel.lines + skipping_rows - 1) / skipping_rows;
  const int64_t steps = tiles * HWY_MAX(panel.skips.mean_steps, 1);
  const int64_t upcoming_step = HWY_MIN((panel.depth * width + steps - 1) / steps, 16);
  const float* upcoming = as_lanes(panel.next_weights);

  // The steps serve as offsets.
  GemmPanel moved = panel;
  moved.input = as_lanes(panel.input) + panel.depth_offsets[0];
  const float* const weights = as_lanes(panel.weights);
  const auto* step = reinterpret_cast<const int32_t*>(panel.skips.scratch);
  for (int64_t line = 0; line < panel.lines; line += skipping_rows) {
    filters_tile<multiply_floats_in_place, skipping_rows, Vectors, skipping_rows - 1>(
        moved, line, [&](const auto& add) STRIDEWISE_INLINE {
          const int32_t* const end = step + 1 + *step;
          for (++step; step != end; ++step, upcoming += upcoming_step) {
            __builtin_prefetch(upcoming, 0, 2);
            add(*step, pinned(weights + *step * width));
          }
        });
  }
}

void skipping_across_filters(const GemmPanel& panel) {
  STRIDEWISE_DCHECK(panel.filters > 2 * float_lanes && panel.filters <= 4 * float_lanes);
  panel.filters > 3 * float_lanes ? skipping_tiles<4>(panel) : skipping_tiles<3>(panel);
}

constexpr SkippingKernel<GemmPanel> skipping = {.list_steps = list_steps,
                                                .run = skipping_across_filters,
                                                .scratch_bytes = list_bytes,
                                                .tile_lines = skipping_rows,
                                                .least_filters = 2 * float_lanes + 1,
                                                .break_even = 0.9,
                                                .listing_filters = 12};
#elif HWY_TARGET == HWY_AVX2

template <int Panels>
HWY_NOINLINE void sparse_panels(const GemmPanel& panel) {
  constexpr int vectors = Panels * sparse_panel_vectors;
  const auto locate = [](const Sums& where, int64_t line) STRIDEWISE_INLINE {
    return [start = where.line_offsets[line], stride = where.panel_stride](int /*row*/, int vector)
               STRIDEWISE_INLINE {
                 return start + vector / sparse_panel_vectors * stride +
                        vector % sparse_panel_vectors * float_lanes;
               };
  };
  multiply_sparse_lines<Panels, sizeof(float)>(
      panel,
      [](Floats input, Floats weight, Floats sum)
          STRIDEWISE_INLINE { return hn::MulAdd(input, weight, sum); },
      [&](int64_t line) STRIDEWISE_INLINE {
        const auto offset = locate(panel.result, line);
        repeat<Panels>([&](int number) STRIDEWISE_INLINE {
          const int64_t place = offset(0, number * sparse_panel_vectors);
          __builtin_prefetch(panel.result.data + place);
          if (panel.epilogue.residual != nullptr) {
            __builtin_prefetch(panel.epilogue.residual + place);
          }
        });
      },
      [&](int64_t line, const Floats* sums) STRIDEWISE_INLINE {
        Tile<1, vectors> tile;
        tile.for_each([&](Floats& sum, int, int vector) STRIDEWISE_INLINE { sum = sums[vector]; });
        tile.finish_lanes(
            panel, [&](const Sums& where) STRIDEWISE_INLINE { return locate(where, line); },
            [&](int /*row*/, int vector)
                STRIDEWISE_INLINE { return load_lanes(panel.bias + vector * float_lanes); },
            [](int /*vector*/) STRIDEWISE_INLINE { return float_lanes; });
      });
}

constexpr int least_sparse_panels = 3;

void skipping_across_filters(const GemmPanel& panel) {
  STRIDEWISE_DCHECK(panel.filters % sparse_panel_filters == 0);
  with_constant<most_sparse_panels>(panel.filters / sparse_panel_filters, [&](auto panels) {
    sparse_panels<HWY_MAX(panels, least_sparse_panels)>(panel);
  });
}

constexpr SkippingKernel<GemmPanel> skipping = {
    .list_steps = mark_steps<GemmPanel, sizeof(float)>,
    .run = skipping_across_filters,
    .scratch_bytes = sparse_scratch_bytes,
    .tile_lines = 1,
    .takes_runs = true,
    .least_filters = least_sparse_panels * sparse_panel_filters,
    .most_panels = most_sparse_panels,
    .break_even = 0.74,
    .listing_filters = 5};
#else
constexpr SkippingKernel<GemmPanel> skipping = {};
#endif

// Widened weights take twice the registers, which leaves room for four rows.
void widening_across_filters(const GemmPanel& panel) {
  STRIDEWISE_DCHECK(panel.filters > 0 && panel.filters <= max_vectors * float_lanes);
  constexpr int rows = GemmKernels::widening_rows;
  with_constant<max_vectors>((panel.filters + float_lanes - 1) / float_lanes, [&](auto vectors) {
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

  Tile<Rows, Vectors> tile;
  const float* weights = as_lanes(panel.weights);
  for_each_step<Vectors == max_vectors && Rows >= 4>(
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
    // One or two filters need more pixels to keep eight sums in flight.
    constexpr int most_vectors =
        rows > full_rows ? max_vectors / 2 : HWY_MAX(max_vectors, 8 / rows);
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
                         max_vectors * kernels::float_lanes},
      .skipping = kernels::skipping,
      .across_pixels = {kernels::across_pixels, full_rows},
      .tall_across_pixels = {tallest_rows > full_rows ? kernels::across_pixels : nullptr,
                             tallest_rows},
      .bfloat16_across_filters = {widening_across_filters, max_vectors * kernels::float_lanes},
      .bfloat16_dot_across_filters = {dot_across_filters, max_vectors * kernels::float_lanes,
                                      widening_across_filters},
  };
  return table;
}

}  // namespace stridewise::kernels
