#include "kernels/depthwise/stencil.h"

#include <limits>

#include "kernels/simd/drain.h"
#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

constexpr int window_side = StencilAxis::taps;

// Elsewhere Highway's streaming store is a plain one.
constexpr bool can_stream = HWY_ARCH_X86;

// The window rolls over so many outputs at most, and then over those beside them. The cache lines
// that the two share are then still in the first level.
constexpr int64_t longest_roll = 16;

template <int Lines>
struct Window {
  Floats weights[Lines][window_side];
  Floats bias;
};

// A clip happens in the registers. Other activations need many, and follow in the cache.
struct Finish {
  explicit HWY_INLINE Finish(const Activation& wanted)
      : activation(wanted),
        lowest(splat(clips() ? wanted.alpha : -std::numeric_limits<float>::infinity())),
        highest(splat(clips() ? wanted.beta : std::numeric_limits<float>::infinity())) {}

  HWY_INLINE bool clips() const { return activation.kind == Activation::Kind::clip; }

  HWY_INLINE Floats clip(Floats sum) const { return clamp(sum, lowest, highest); }

  HWY_INLINE void activate(float* result, int64_t runs, int64_t step, int64_t length) const {
    if (clips() || activation.kind == Activation::Kind::none) {
      return;
    }
    const int64_t joined = step == length ? runs : 1;
    for (int64_t run = 0; run < runs; run += joined) {
      float* const values = result + run * step;
      ActivationKernels::compiled_for<this_isa>().apply(activation, values, values,
                                                        joined * length);
    }
  }

  const Activation& activation;
  Floats lowest;
  Floats highest;
};

// Rolls cut across the order of memory, which the hardware's prefetchers cannot follow. Each
// therefore fetches its share of the rows to come, in the order that they have in a dense tensor.
HWY_INLINE void prefetch(const float* first, int64_t count) {
  for (int64_t offset = 0; offset < count; offset += floats_per_cache_line) {
    __builtin_prefetch(first + offset, 0, 2);
  }
}

// Calls `body` with each roll along `axis`, and the offset of its first result.
template <class Body>
HWY_INLINE void for_each_roll(const StencilAxis& axis, const Body& body) {
  const int64_t rolls = (axis.outputs + longest_roll - 1) / longest_roll;
  const int64_t length = (axis.outputs + rolls - 1) / rolls;
  for (int64_t done = 0; done < axis.outputs; done += length) {
    StencilAxis part = axis;
    part.first += done * axis.stride;
    part.outputs = HWY_MIN(length, axis.outputs - done);
    body(part, done * axis.result_step);
  }
}

// Calls `body` with the drain that the patch asks for.
template <class Body>
HWY_INLINE void with_drain(const StencilPatch& patch, const Body& body) {
  if constexpr (can_stream) {
    if (patch.destination != nullptr) {
      Drain drain(patch.result, patch.destination);
      body(drain);
      drain.finish();
      return;
    }
  }
  NoDrain none;
  body(none);
}

// Takes `Abreast` windows along the axis together, each `Stride` lines beyond the last.
// `read(place, line)` loads a vector from across them, and `write(sum, place, window)` stores one.
template <int Stride, int Abreast, int Lines, class Result, class Read, class Write>
HWY_INLINE void roll(const StencilAxis& axis, const Window<Lines>& window, const float* input,
                     Result* result, const Read& read, const Write& write) {
  const int64_t input_step = axis.input_step;
  const int64_t result_step = axis.result_step;
  input += axis.first * input_step;

  // A sum's last index is the tap that it takes next. `wanted` has a bit for each that does so
  // here.
  Floats sums[Abreast][window_side];
  repeat<Abreast * window_side>([&](int index) STRIDEWISE_INLINE {
    sums[index / window_side][index % window_side] = window.bias;
  });
  const auto advance = [&](int wanted, bool exists) STRIDEWISE_INLINE {
    if (exists) {
      repeat<Lines * Abreast>([&](int index) STRIDEWISE_INLINE {
        const int line = index / Abreast;
        const int number = index % Abreast;
        const Floats value = read(input, line + number * Stride);
        repeat<window_side>([&](int tap) STRIDEWISE_INLINE {
          if ((wanted >> tap & 1) != 0) {
            sums[number][tap] = add_product(value, window.weights[line][tap], sums[number][tap]);
          }
        });
      });
    }
    repeat<Abreast>([&](int number) STRIDEWISE_INLINE {
      if ((wanted & 0b100) != 0) {
        write(sums[number][2], result, number);
      }
      sums[number][2] = sums[number][1];
      sums[number][1] = sums[number][0];
      sums[number][0] = window.bias;
    });
    result += (wanted & 0b100) != 0 ? result_step : 0;
    input = pinned(input + input_step);
  };

  advance(0b001, axis.first >= 0);
  advance(Stride == 1 ? 0b011 : 0b010, true);
  for (int64_t left = axis.outputs - 1; left > 0; --left) {
    if constexpr (Stride == 1) {
      advance(0b111, true);
    } else {
      advance(0b101, true);
      advance(0b010, true);
    }
  }
  advance(0b100, axis.first + (axis.outputs - 1) * Stride + window_side <= axis.size);
}

// `Rows` rows of outputs, whose windows each meet `Lines` rows of the input, from `input` on.
template <int Stride, int Lines, int Rows, class Result, class Outlet>
HWY_NOINLINE void roll_along_rows(const StencilPatch& patch, const float* input,
                                  const float* weights, Result* result, Outlet& shared) {
  constexpr bool rounds = !std::is_same_v<Result, float>;

  // A copy can stay in registers.
  Outlet drain = shared;
  const Finish finish(patch.activation);
  const int64_t row_step = patch.rows.input_step;
  const int64_t result_row_step = patch.rows.result_step;

  for_each_roll(patch.columns, [&](const StencilAxis& columns, int64_t offset) STRIDEWISE_INLINE {
    for (int64_t next = 0; next < patch.channels; next += float_lanes) {
      // The last vector steps back to end with the channels.
      const int64_t channel = HWY_MIN(next, patch.channels - float_lanes);

      if (patch.prefetches) {
        const int64_t count = columns.outputs * float_lanes;
        const int64_t done = columns.outputs * next;
        for (int64_t row = Lines; row < Lines + patch.rows.stride; ++row) {
          prefetch(input + row * row_step + columns.first * columns.input_step + done * Stride,
                   count * Stride);
        }
        if constexpr (!Outlet::streams && !rounds) {
          prefetch(result + result_row_step + offset + done, count);
        }
      }

      Window<Lines> window;
      window.bias = load_lanes(patch.bias + channel);
      repeat<Lines * window_side>([&](int tap) STRIDEWISE_INLINE {
        window.weights[tap / window_side][tap % window_side] =
            load_lanes(weights + tap * patch.tap_step + channel);
      });

      roll<Stride, Rows>(
          columns, window, input + channel, result + offset + channel,
          [&](const float* place, int line)
              STRIDEWISE_INLINE { return load_channels(place + line * row_step); },
          [&](Floats sum, Result* place, int row) STRIDEWISE_INLINE {
            store_lanes(finish.clip(sum), place + row * result_row_step);
            drain.step();
          });
    }
    if constexpr (!rounds) {
      for (int row = 0; row < Rows; ++row) {
        finish.activate(result + row * result_row_step + offset, columns.outputs,
                        columns.result_step, patch.channels);
      }
      drain.release(result + offset + columns.outputs * columns.result_step);
    }
  });
  shared = drain;
}

// Each sum is a chain of nine FMAs, and one row has too few under way to hide that. Several rows
// also share their loads. Tensors that come from main memory are better taken in order.
template <class Result, class Outlet>
HWY_INLINE void roll_along_all_rows(const StencilPatch& patch, Result* results, Outlet& drain) {
  constexpr int most_rows = vector_registers == 32 && !Outlet::streams ? 3 : 1;
  const StencilAxis& rows = patch.rows;
  const bool joins_rows = rows.stride == patch.columns.stride && !patch.prefetches;
  for (int64_t output = 0, count = 0; output < rows.outputs; output += count) {
    const int64_t top = rows.first + output * rows.stride;
    const int64_t first = HWY_MAX(top, 0);
    const int64_t lines = HWY_MIN(top + window_side, rows.size) - first;
    const float* const input = patch.input + first * rows.input_step;
    const float* const weights = patch.weights + (first - top) * window_side * patch.tap_step;
    Result* const result = results + output * rows.result_step;

    // Four rows are better as two and two.
    const int64_t whole =
        HWY_MIN((rows.size - window_side - top) / rows.stride + 1, rows.outputs - output);
    count = joins_rows && lines == window_side ? HWY_MIN(whole == 4 ? 2 : whole, most_rows) : 1;

    with_constant<2>(patch.columns.stride, [&](auto stride) {
      with_constant<window_side>(lines, [&](auto meeting) {
        with_constant<meeting == window_side ? most_rows : 1>(count, [&](auto abreast) {
          roll_along_rows<stride, meeting, abreast>(patch, input, weights, result, drain);
        });
      });
    });
  }
}

void across_channels(const StencilPatch& patch) {
  if constexpr (can_round) {
    if (patch.rounds) {
      NoDrain none;
      roll_along_all_rows(patch, as_bfloat16(patch.result), none);
      return;
    }
  }
  with_drain(patch, [&](auto& drain) { roll_along_all_rows(patch, patch.result, drain); });
}

// Which end of a row the windows of a vector of columns overhang.
enum class Overhang : uint8_t { none, left, right };

// The vector that starts at `source`, where the lane on the given side lies outside the row.
template <Overhang Side>
HWY_INLINE Floats load_overhanging(const float* source) {
  if constexpr (Side == Overhang::none) {
    return load_lanes(source);
  } else {
    constexpr int inwards = Side == Overhang::left ? 1 : -1;
    const Integers wanted = hn::Iota(integers, -inwards);
    const Integers held = hn::And(wanted, hn::Set(integers, float_lanes - 1));
    return hn::IfThenElseZero(
        hn::RebindMask(floats, hn::Eq(wanted, held)),
        hn::TableLookupLanes(load_lanes(source + inwards), hn::IndicesFromVec(floats, held)));
  }
}

// What one tap reads for a vector of columns. With a stride of 2, the first half of them comes in
// the even lanes and the second in the odd ones. That takes a blend where order would take a
// shuffle, so only the sums are put in order.
template <int Stride, Overhang Side>
HWY_INLINE Floats load_columns(const float* source, int tap) {
  const auto load = [&](int64_t offset) STRIDEWISE_INLINE {
    const bool is_outermost =
        offset == (Side == Overhang::left ? 0 : window_side - 1 + (Stride - 1) * (float_lanes - 1));
    return is_outermost ? load_overhanging<Side>(source + offset) : load_lanes(source + offset);
  };
  return Stride == 1 ? load(tap) : hn::OddEven(load(tap + float_lanes - 1), load(tap));
}

template <int Stride>
HWY_INLINE Floats in_order(Floats columns) {
  return Stride == 1 ? columns
                     : hn::ConcatLowerLower(floats, hn::ConcatOdd(floats, columns, columns),
                                            hn::ConcatEven(floats, columns, columns));
}

// One channel's outputs.
template <int RowStride, int Stride, class Outlet>
HWY_NOINLINE void roll_down_plane(const StencilPatch& patch, int64_t channel, Outlet& shared) {
  Outlet drain = shared;
  const Finish finish(patch.activation);
  const StencilAxis& columns = patch.columns;
  const float* const input = patch.input + channel * patch.input_channel_step;
  float* const result = patch.result + channel * patch.result_channel_step;

  Window<window_side> window;
  window.bias = splat(patch.bias[channel]);
  repeat<window_side * window_side>([&](int tap) STRIDEWISE_INLINE {
    window.weights[tap % window_side][tap / window_side] =
        splat(patch.weights[tap * patch.tap_step + channel]);
  });

  for_each_roll(patch.rows, [&](const StencilAxis& rows, int64_t offset) STRIDEWISE_INLINE {
    for (int64_t next = 0; next < columns.outputs; next += float_lanes) {
      // The last vector steps back to end with the row.
      const int64_t column = HWY_MIN(next, columns.outputs - float_lanes);
      const int64_t first = columns.first + column * Stride;

      if (patch.prefetches) {
        const int64_t count = rows.outputs * float_lanes;
        const int64_t done = rows.outputs * next;
        const int64_t next_row = rows.first + rows.outputs * RowStride + 1;
        prefetch(input + next_row * rows.input_step + done * RowStride * Stride,
                 count * RowStride * Stride);
        if constexpr (!Outlet::streams) {
          prefetch(result + offset + rows.outputs * rows.result_step + done, count);
        }
      }

      const auto roll_with = [&]<Overhang Side>() STRIDEWISE_INLINE {
        roll<RowStride, 1>(
            rows, window, input + first, result + offset + column,
            [&](const float* place, int tap)
                STRIDEWISE_INLINE { return load_columns<Stride, Side>(place, tap); },
            [&](Floats sum, float* place, int /*window*/) STRIDEWISE_INLINE {
              store_lanes(finish.clip(in_order<Stride>(sum)), place);
              drain.step();
            });
      };
      if (first < 0) {
        roll_with.template operator()<Overhang::left>();
      } else if (first + (float_lanes - 1) * Stride + window_side > columns.size) {
        roll_with.template operator()<Overhang::right>();
      } else {
        roll_with.template operator()<Overhang::none>();
      }
    }
    finish.activate(result + offset, rows.outputs, rows.result_step, columns.outputs);
    drain.release(result + offset + rows.outputs * rows.result_step);
  });
  shared = drain;
}

void across_pixels(const StencilPatch& patch) {
  with_drain(patch, [&](auto& drain) {
    with_constant<2>(patch.rows.stride, [&](auto row_stride) {
      with_constant<2>(patch.columns.stride, [&](auto stride) {
        for (int64_t channel = 0; channel < patch.channels; ++channel) {
          roll_down_plane<row_stride, stride>(patch, channel, drain);
        }
      });
    });
  });
}

}  // namespace

template <>
const StencilKernels& StencilKernels::compiled_for<this_isa>() {
  static constexpr StencilKernels table = {
      .lanes = kernels::float_lanes,
      .can_stream = kernels::can_stream,
      .across_channels = kernels::across_channels,
      .across_pixels = kernels::across_pixels,
  };
  return table;
}

}  // namespace stridewise::kernels
