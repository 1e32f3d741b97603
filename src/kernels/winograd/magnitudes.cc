#include "kernels/winograd/magnitudes.h"

#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

constexpr hn::RebindToSigned<decltype(floats)> bit_patterns;

// Magnitudes are in the order of their bits, with NaN above infinity. A floating-point maximum
// could lose the NaN, and would take a port from the multiply-adds.
HWY_INLINE Floats larger(Floats first, Floats second) {
  return hn::BitCast(floats,
                     hn::Max(hn::BitCast(bit_patterns, first), hn::BitCast(bit_patterns, second)));
}

HWY_INLINE float sum_of_lanes(Floats vector) {
  return hn::GetLane(hn::SumOfLanes(floats, vector));
}

template <int Rows>
HWY_INLINE void tally_column(const PixelColumns& all, const float* pixels, float* tallies) {
  Floats held[Rows + 1];
  repeat<Rows + 1>([&](int row) STRIDEWISE_INLINE {
    held[row] = load_lanes(tallies + row * all.tally_row_stride);
  });

  for (int64_t channel = 0; channel < all.vectors * float_lanes; channel += float_lanes) {
    const Floats typical = load_lanes(all.typical + channel);
    const float* source = pixels + channel;
    Floats peak = splat(0);
    repeat<Rows>([&](int row) STRIDEWISE_INLINE {
      const Floats magnitude = hn::Abs(load_lanes(source));
      source = pinned(source + all.row_stride);
      held[row] = add_product(magnitude, typical, held[row]);
      peak = row == 0 ? magnitude : larger(peak, magnitude);
    });
    held[Rows] = larger(held[Rows], hn::Mul(peak, load_lanes(all.leverage + channel)));
  }

  repeat<Rows + 1>([&](int row) STRIDEWISE_INLINE {
    store_lanes(held[row], tallies + row * all.tally_row_stride);
  });
}

template <int Rows>
HWY_NOINLINE void tally(const PixelColumns all) {
  const auto& [inner, outer] = all.columns;
  for (int64_t line = 0; line < outer.count; ++line) {
    for (int64_t column = 0; column < inner.count; ++column) {
      tally_column<Rows>(
          all, all.pixels + line * outer.source_stride + column * inner.source_stride,
          all.tallies + line * outer.destination_stride + column * inner.destination_stride);
    }
  }
}

// Reduces each of `lanes` neighbouring vectors to one lane. Every level joins two vectors and
// halves what is left of each, so with four lanes:
//
//   a0 a1 a2 a3, b0 b1 b2 b3  ->  a01 a23 b01 b23, c01 c23 d01 d23  ->  a b c d
template <int Count = float_lanes, class Combine>
HWY_INLINE Floats reduce_each(const float* vectors, const Combine& combine) {
  if constexpr (Count == 1) {
    return load_lanes(vectors);
  } else {
    const Floats low = reduce_each<Count / 2>(vectors, combine);
    const Floats high = reduce_each<Count / 2>(vectors + Count / 2 * float_lanes, combine);
    return combine(hn::ConcatEven(floats, high, low), hn::ConcatOdd(floats, high, low));
  }
}

void reduce_tallies(const PatchSummary& summary) {
  const auto add = [](Floats first, Floats second)
                       STRIDEWISE_INLINE { return hn::Add(first, second); };
  const auto keep_larger = [](Floats first, Floats second)
                               STRIDEWISE_INLINE { return larger(first, second); };
  const int64_t line_floats = summary.positions * float_lanes;

  for (int64_t position = 0; position < summary.positions; position += float_lanes) {
    const float* tallies = summary.tallies + position * float_lanes;
    Floats largest = splat(0);
    for (int64_t line = 0; line < summary.pixel_lines; ++line, tallies += line_floats) {
      const Floats totals = reduce_each(tallies, add);
      store_lanes(totals, summary.totals + line * summary.pitch + position);
      largest = larger(largest, totals);
    }
    store_lanes(largest, summary.largest_total + position);

    Floats peak = splat(0);
    for (int64_t line = 0; line < summary.peak_lines; ++line, tallies += line_floats) {
      peak = larger(peak, reduce_each(tallies, keep_larger));
    }

    // A NaN becomes infinity, which scalar code cannot lose.
    const auto infinity = hn::BitCast(bit_patterns, splat(__builtin_inff()));
    store_lanes(hn::BitCast(floats, hn::Min(hn::BitCast(bit_patterns, peak), infinity)),
                summary.peak + position);
  }
}

void summarize(const PatchSummary& summary) {
  reduce_tallies(summary);

  const auto& [inner, outer] = summary.windows;
  for (int64_t position = 0; position < summary.positions; position += float_lanes) {
    const float* const totals = summary.totals + position;
    Floats least = splat(__builtin_inff());
    for (int64_t layer = 0; layer < outer.count; ++layer) {
      for (int64_t row = 0; row < inner.count; ++row) {
        const float* const first = totals + layer * outer.source_stride + row * inner.source_stride;
        Floats window = splat(0);
        for (const int64_t tap : summary.taps) {
          window = hn::Add(window, load_lanes(first + tap));
        }
        least = hn::Min(least, window);
      }
    }
    store_lanes(least, summary.least_window + position);
  }
}

float total(const float* w, int64_t count) {
  Floats sum = splat(0);
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    sum = hn::Add(sum, hn::Abs(place.load(floats, w)));
  });
  return sum_of_lanes(sum);
}

void accumulate(const float* w, int64_t count, float scale, float* sums, float* peaks) {
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    const Floats magnitude = hn::Abs(place.load(floats, w));
    place.store(hn::Add(place.load(floats, sums), magnitude), floats, sums);
    place.store(larger(place.load(floats, peaks), hn::Mul(magnitude, splat(scale))), floats, peaks);
  });
}

int64_t count_under(const float* w, int64_t count, float scale, const float* floors) {
  int64_t under = 0;
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    const Floats scaled = hn::Mul(hn::Abs(place.load(floats, w)), splat(scale));
    under +=
        static_cast<int64_t>(hn::CountTrue(floats, hn::Lt(scaled, place.load(floats, floors))));
  });
  return under;
}

}  // namespace

template <>
const MagnitudeKernels& MagnitudeKernels::compiled_for<this_isa>() {
  static constexpr MagnitudeKernels table = {
      .tally =
          [](const PixelColumns& columns) {
            with_constant<PixelColumns::most_rows>(
                columns.rows, [&](auto rows) { kernels::tally<rows>(columns); });
          },
      .summarize = kernels::summarize,
      .total = kernels::total,
      .accumulate = kernels::accumulate,
      .count_under = kernels::count_under,
  };
  return table;
}

}  // namespace stridewise::kernels
