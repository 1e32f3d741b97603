#include "kernels/reduce/softmax.h"

#include "kernels/reduce/totals.h"
#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

// Whether the peak notices a NaN does not matter, since the sum will.
HWY_INLINE Floats peak_of(const float* x, int64_t count) {
  Floats peaks = splat(neutral<Reducer::maximum>);

  // Only one comparison in four waits for the previous round.
  int64_t start = 0;
  for (; start + 4 * float_lanes <= count; start += 4 * float_lanes) {
    const auto at = [&](int vector) STRIDEWISE_INLINE {
      return hn::LoadU(floats, x + start + vector * float_lanes);
    };
    peaks = hn::Max(peaks, hn::Max(hn::Max(at(0), at(1)), hn::Max(at(2), at(3))));
  }
  for_each_vector(count - start, [&](auto place) STRIDEWISE_INLINE {
    peaks = hn::Max(peaks, place.fill_rest(place.load(floats, x + start), peaks));
  });
  return hn::MaxOfLanes(floats, peaks);
}

HWY_INLINE void find_peaks(const SoftmaxRows& all, float* peaks) {
  for (int64_t row = 0; row < all.rows; ++row) {
    peaks[row] = hn::GetLane(peak_of(all.x[row], all.length));
  }
}

// The first stage of `2^Scale * exp(x - peak)`, which is 0 where it would be subnormal.
template <int Scale>
HWY_INLINE Reduced reduce_distance(Floats x, Floats peak) {
  return Reduced::of<127 + Scale>(at_most(hn::Sub(peak, x), splat((127 + Scale) / log2_e)));
}

// exp(-rest) for |rest| up to ln(2) / 2.
HWY_INLINE Floats power_of(const Reduced& x) {
  return hn::Mul(
      hn::BitCast(floats, x.exponent_bits),
      polynomial(x.rest, -0.008290239f, 0.041898414f, -0.1666764f, 0.49999145f, -0.9999997f, 1.0f));
}

// Writes those powers for a row, and returns their sum.
template <int Scale>
HWY_INLINE double exponentiate(const float* x, Floats peak, float* out, int64_t count) {
  // Runs of float32 are short enough to lose nothing.
  constexpr int64_t run = 64 * float_lanes;
  double total = 0;
  for (int64_t start = 0; start < count; start += run) {
    Floats sums = splat(0);
    for_each_vector_in_stages(
        HWY_MIN(run, count - start),
        [&](auto place) STRIDEWISE_INLINE {
          return reduce_distance<Scale>(place.load(floats, x + start), peak);
        },
        [](const Reduced& reduced, auto /*place*/) STRIDEWISE_INLINE { return power_of(reduced); },
        [&](Floats powers, auto place) STRIDEWISE_INLINE {
          place.store(powers, floats, out + start);
          sums = hn::Add(sums, place.fill_rest(powers, splat(0)));
        });
    total += hn::GetLane(hn::SumOfLanes(floats, sums));
  }
  return total;
}

// Each pass over a row waits for the one before, so all the rows go through one before the next.
// The scale cancels in the division, and until then keeps subnormal shares in the normal range.
void softmax(const SoftmaxRows& given) {
  const SoftmaxRows all = given;
  float peaks[SoftmaxRows::most_rows];
  find_peaks(all, peaks);

  float factors[SoftmaxRows::most_rows];
  for (int64_t row = 0; row < all.rows; ++row) {
    factors[row] = 1 / exponentiate<32>(all.x[row], splat(peaks[row]), all.out[row], all.length);
  }

  for (int64_t row = 0; row < all.rows; ++row) {
    const Floats factor = splat(factors[row]);
    float* const out = all.out[row];
    map_floats(out, out, all.length, [&](Floats powers) { return hn::Mul(powers, factor); });
  }
}

void log_softmax(const SoftmaxRows& given) {
  const SoftmaxRows all = given;
  float peaks[SoftmaxRows::most_rows];
  find_peaks(all, peaks);

  double sums[SoftmaxRows::most_rows];
  for (int64_t row = 0; row < all.rows; ++row) {
    sums[row] = reduce_row<Reducer::sum_of_exponentials>(all.x[row], all.length, peaks[row]);
  }

  for (int64_t row = 0; row < all.rows; ++row) {
    const Floats peak = splat(peaks[row]);
    const Floats log_sum = splat(static_cast<float>(__builtin_log(sums[row])));
    map_floats(all.x[row], all.out[row], all.length,
               [&](Floats value) { return hn::Sub(hn::Sub(value, peak), log_sum); });
  }
}

void softmax_across(const SoftmaxColumns& given) {
  const SoftmaxColumns all = given;
  for_each_vector(all.columns, [&](auto place) STRIDEWISE_INLINE {
    Floats peak = splat(neutral<Reducer::maximum>);
    for (int64_t row = 0; row < all.rows; ++row) {
      const float* const x = all.x[row];
      __builtin_prefetch(x + place.start + 4 * float_lanes);
      peak = hn::Max(peak, place.load(floats, x));
    }

    Floats powers[SoftmaxColumns::most_rows];
    Floats sum = splat(0);
    for (int64_t row = 0; row < all.rows; ++row) {
      powers[row] = power_of(reduce_distance<32>(place.load(floats, all.x[row]), peak));
      sum = hn::Add(sum, powers[row]);
    }

    const Floats factor = hn::Div(splat(1), sum);
    for (int64_t row = 0; row < all.rows; ++row) {
      place.store(hn::Mul(powers[row], factor), floats, all.out[row]);
    }
  });
}

// A row's second pass waits for its first, so all the rows go through one before the other.
void weigh(const WeighedRows& given) {
  const WeighedRows all = given;
  float* const peaks = all.totals;
  for (int64_t row = 0; row < all.rows; ++row) {
    float* const scores = all.scores[row];
    const float* const mask = all.mask[row];
    Floats peak = splat(hwy::LowestValue<float>());
    for_each_vector(all.length, [&](auto place) STRIDEWISE_INLINE {
      const Floats products = hn::Mul(place.load(floats, scores), splat(all.scale));
      const Floats masked =
          mask != nullptr ? hn::Add(products, place.load(floats, mask)) : products;
      place.store(masked, floats, scores);
      peak = hn::Max(peak, place.fill_rest(masked, peak));
    });
    peaks[row] = hn::GetLane(hn::MaxOfLanes(floats, peak));
  }
  for (int64_t row = 0; row < all.rows; ++row) {
    float* const scores = all.scores[row];
    all.totals[row] =
        static_cast<float>(exponentiate<0>(scores, splat(peaks[row]), scores, all.length));
  }
}

template <bool IsMasked>
HWY_INLINE void weigh_vector_of_columns(const WeighedColumns& all, int64_t column) {
  const Floats scale = splat(all.scale);
  const auto place_of = [&](int64_t key)
                            STRIDEWISE_INLINE { return all.scores + key * all.width + column; };
  const auto score = [&](int64_t key) STRIDEWISE_INLINE {
    const Floats product = hn::Mul(load_lanes(place_of(key)), scale);
    return IsMasked ? hn::Add(product, splat(all.mask[key])) : product;
  };

  const Floats old_peak = load_lanes(all.peaks + column);
  Floats peak = hn::Max(old_peak, score(all.keys - 1));
  for (int64_t key = 1; key < all.keys; key += 2) {
    peak = hn::Max(peak, hn::Max(score(key - 1), score(key)));
  }

  Floats total = splat(0);
  for_each_vector_in_stages(
      all.keys * float_lanes,
      [&](auto place)
          STRIDEWISE_INLINE { return reduce_distance<0>(score(place.start / float_lanes), peak); },
      [](const Reduced& reduced, auto /*place*/) STRIDEWISE_INLINE { return power_of(reduced); },
      [&](Floats powers, auto place) STRIDEWISE_INLINE {
        store_lanes(powers, place_of(place.start / float_lanes));
        total = hn::Add(total, powers);
      });

  const Floats fading = power_of(reduce_distance<0>(old_peak, peak));
  store_lanes(peak, all.peaks + column);
  store_lanes(hn::MulAdd(load_lanes(all.totals + column), fading, total), all.totals + column);
  for (int64_t row = 0; row < all.sum_rows; ++row) {
    float* const sums = all.sums + row * all.width + column;
    store_lanes(hn::Mul(load_lanes(sums), fading), sums);
  }
}

void weigh_columns(const WeighedColumns& given) {
  const WeighedColumns all = given;
  for (int64_t column = 0; column < all.width; column += float_lanes) {
    all.mask != nullptr ? weigh_vector_of_columns<true>(all, column)
                        : weigh_vector_of_columns<false>(all, column);
  }
}

}  // namespace

template <>
const SoftmaxKernels& SoftmaxKernels::compiled_for<this_isa>() {
  static constexpr SoftmaxKernels table = {
      .softmax = kernels::softmax,
      .log_softmax = kernels::log_softmax,
      .softmax_across = kernels::softmax_across,
      .weigh = kernels::weigh,
      .weigh_columns = kernels::weigh_columns,
  };
  return table;
}

}  // namespace stridewise::kernels
