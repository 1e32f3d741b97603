#include "kernels/reduce/reduce.h"

#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

template <Reducer Kind>
constexpr float neutral = Kind == Reducer::product   ? 1
                          : Kind == Reducer::maximum ? -__builtin_inff()
                          : Kind == Reducer::minimum ? __builtin_inff()
                                                     : 0;

// What an element contributes. Squaring waits for float64, where it cannot overflow.
template <Reducer Kind>
HWY_INLINE Floats term(Floats x, Floats centre) {
  if constexpr (Kind == Reducer::sum_of_magnitudes) {
    return hn::Abs(x);
  } else if constexpr (Kind == Reducer::sum_of_squares) {
    return hn::Sub(x, centre);
  } else if constexpr (Kind == Reducer::sum_of_exponentials) {
    return exp(hn::Sub(x, centre));
  } else {
    return x;
  }
}

template <Reducer Kind>
HWY_INLINE Doubles combine(Doubles total, Doubles value) {
  if constexpr (Kind == Reducer::sum_of_squares) {
    return hn::MulAdd(value, value, total);
  } else if constexpr (Kind == Reducer::product) {
    return hn::Mul(total, value);
  } else if constexpr (Kind == Reducer::maximum) {
    return hn::IfThenElse(hn::Or(hn::Gt(value, total), hn::IsNaN(value)), value, total);
  } else if constexpr (Kind == Reducer::minimum) {
    return hn::IfThenElse(hn::Or(hn::Lt(value, total), hn::IsNaN(value)), value, total);
  } else {
    return hn::Add(total, value);
  }
}

// A total for each lane of a vector of floats.
template <Reducer Kind>
struct Totals {
  HWY_INLINE void include(Floats terms) {
    const hn::Half<hn::ScalableTag<float>> half;
    low = combine<Kind>(low, hn::PromoteTo(doubles, hn::LowerHalf(half, terms)));
    high = combine<Kind>(high, hn::PromoteTo(doubles, hn::UpperHalf(half, terms)));
  }

  // Widening straight from memory spares the shuffle that takes a vector apart.
  HWY_INLINE void include(const float* terms) {
    const hn::Half<hn::ScalableTag<float>> half;
    low = combine<Kind>(low, hn::PromoteTo(doubles, hn::LoadU(half, terms)));
    high = combine<Kind>(high, hn::PromoteTo(doubles, hn::LoadU(half, terms + double_lanes)));
  }

  HWY_INLINE double merged_with(double total) const {
    if constexpr (neutral<Kind> == 0) {
      return total + hn::GetLane(hn::SumOfLanes(doubles, hn::Add(low, high)));
    } else if (const Doubles both =
                   combine<Kind>(combine<Kind>(low, high), hn::Set(doubles, total));
               Kind != Reducer::product && hn::AllFalse(doubles, hn::IsNaN(both))) {
      return hn::GetLane(Kind == Reducer::maximum ? hn::MaxOfLanes(doubles, both)
                                                  : hn::MinOfLanes(doubles, both));
    } else {
      HWY_ALIGN double lanes[double_lanes];
      hn::Store(combine<Kind>(low, high), doubles, lanes);
      Doubles merged = hn::Set(doubles, total);
      for (const double lane : lanes) {
        merged = combine<Kind>(merged, hn::Set(doubles, lane));
      }
      return hn::GetLane(merged);
    }
  }

  Doubles low = hn::Set(doubles, neutral<Kind>);
  Doubles high = low;
};

template <Reducer Kind>
HWY_INLINE double reduce_row(const float* row, int64_t count, float centre = 0,
                             double total = neutral<Kind>) {
  Totals<Kind> totals;
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    const Floats terms = term<Kind>(place.load(floats, row), splat(centre));
    totals.include(place.fill_rest(terms, splat(neutral<Kind>)));
  });
  return totals.merged_with(total);
}

template <Reducer Kind>
void along(const ReducePatch& patch) {
  for (int64_t output = 0; output < patch.outputs; ++output) {
    patch.totals[output] = reduce_row<Kind>(patch.data + output * patch.stride, patch.terms,
                                            patch.centres[output], patch.totals[output]);
  }
}

// Reduces the terms to `Vectors` vectors of outputs. `place_of` gives the place of each.
template <Reducer Kind, int Vectors, class PlaceOf>
HWY_INLINE void reduce_columns(const ReducePatch& patch, const PlaceOf& place_of) {
  Totals<Kind> totals[Vectors];
  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    const double* const stored = patch.totals + place_of(vector).start;
    totals[vector] = {hn::LoadU(doubles, stored), hn::LoadU(doubles, stored + double_lanes)};
  });

  for (int64_t index = 0; index < patch.terms; ++index) {
    unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
      const auto place = place_of(vector);
      const float* const row = patch.data + index * patch.stride;
      if constexpr (Kind == Reducer::sum && std::is_same_v<decltype(place), const WholeVector>) {
        totals[vector].include(row + place.start);
      } else {
        totals[vector].include(
            term<Kind>(place.load(floats, row), hn::LoadU(floats, patch.centres + place.start)));
      }
    });
  }

  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    double* const stored = patch.totals + place_of(vector).start;
    hn::StoreU(totals[vector].low, doubles, stored);
    hn::StoreU(totals[vector].high, doubles, stored + double_lanes);
  });
}

template <Reducer Kind>
void across(const ReducePatch& patch) {
  // Enough separate totals to hide the latency of combining. Plain sums have little else to do.
  constexpr int together = Kind == Reducer::sum ? 4 : 2;
  for_each_tile<together>(patch.outputs / float_lanes,
                          [&](int64_t first, auto count) STRIDEWISE_INLINE {
                            reduce_columns<Kind, count>(patch, [&](int vector) STRIDEWISE_INLINE {
                              return WholeVector{(first + vector) * float_lanes};
                            });
                          });
  if (const int64_t rest = patch.outputs % float_lanes; rest > 0) {
    reduce_columns<Kind, 1>(patch, [&](int /*vector*/) STRIDEWISE_INLINE {
      return PartialVector{patch.outputs - rest, rest};
    });
  }
}

template <Reducer Kind>
constexpr ReduceKernel both_ways = {along<Kind>, across<Kind>};

void sum_bytes_across(const BytePatch& given) {
  const BytePatch patch = given;
  const hn::ScalableTag<uint16_t> shorts;
  const hn::Rebind<uint8_t, decltype(shorts)> bytes;

  // Flipping the top bit turns int8 into uint8, 128 higher.
  const int32_t flip = patch.is_signed ? 0x80 : 0;
  uint16_t sums[BytePatch::most_outputs];
  cover(patch.outputs, lanes_of<hn::ScalableTag<uint16_t>>, [&](int64_t first) STRIDEWISE_INLINE {
    auto sum = hn::Zero(shorts);
    for (int64_t term = 0; term < patch.terms; ++term) {
      const auto terms = load_bytes(bytes, patch.data + term * patch.stride + first);
      sum = hn::Add(sum, hn::Xor(hn::PromoteTo(shorts, terms), hn::Set(shorts, flip)));
    }
    hn::StoreU(sum, shorts, sums + first);
  });
  for (int64_t output = 0; output < patch.outputs; ++output) {
    patch.totals[output] += static_cast<double>(sums[output] - flip * patch.terms);
  }
}

template <class T>
HWY_INLINE T* row_of(const SpacedRows<T>& rows, int64_t row) {
  return rows.first + row * rows.stride;
}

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
  for (int64_t row = 0; row < all.rows; ++row) {
    peaks[row] = hn::GetLane(peak_of(row_of(all.x, row), all.length));
  }

  float factors[SoftmaxRows::most_rows];
  for (int64_t row = 0; row < all.rows; ++row) {
    factors[row] = 1 / exponentiate<32>(row_of(all.x, row), splat(peaks[row]), row_of(all.out, row),
                                        all.length);
  }

  for (int64_t row = 0; row < all.rows; ++row) {
    const Floats factor = splat(factors[row]);
    float* const out = row_of(all.out, row);
    map_floats(out, out, all.length, [&](Floats powers) { return hn::Mul(powers, factor); });
  }
}

void log_softmax(const SoftmaxRows& given) {
  const SoftmaxRows all = given;
  float peaks[SoftmaxRows::most_rows];
  for (int64_t row = 0; row < all.rows; ++row) {
    peaks[row] = hn::GetLane(peak_of(row_of(all.x, row), all.length));
  }

  double sums[SoftmaxRows::most_rows];
  for (int64_t row = 0; row < all.rows; ++row) {
    sums[row] =
        reduce_row<Reducer::sum_of_exponentials>(row_of(all.x, row), all.length, peaks[row]);
  }

  for (int64_t row = 0; row < all.rows; ++row) {
    const Floats peak = splat(peaks[row]);
    const Floats log_sum = splat(static_cast<float>(__builtin_log(sums[row])));
    map_floats(row_of(all.x, row), row_of(all.out, row), all.length,
               [&](Floats value) { return hn::Sub(hn::Sub(value, peak), log_sum); });
  }
}

void softmax_across(const SoftmaxColumns& given) {
  const SoftmaxColumns all = given;
  for_each_vector(all.columns, [&](auto place) STRIDEWISE_INLINE {
    Floats peak = splat(neutral<Reducer::maximum>);
    for (int64_t row = 0; row < all.rows; ++row) {
      const float* const x = row_of(all.x, row);
      __builtin_prefetch(x + place.start + 4 * float_lanes);
      peak = hn::Max(peak, place.load(floats, x));
    }

    Floats powers[SoftmaxColumns::most_rows];
    Floats sum = splat(0);
    for (int64_t row = 0; row < all.rows; ++row) {
      powers[row] = power_of(reduce_distance<32>(place.load(floats, row_of(all.x, row)), peak));
      sum = hn::Add(sum, powers[row]);
    }

    const Floats factor = hn::Div(splat(1), sum);
    for (int64_t row = 0; row < all.rows; ++row) {
      place.store(hn::Mul(powers[row], factor), floats, row_of(all.out, row));
    }
  });
}

// A row's second pass waits for its first, so all the rows go through one before the other.
void weigh(const WeighedRows& given) {
  const WeighedRows all = given;
  float* const peaks = all.totals;
  for (int64_t row = 0; row < all.rows; ++row) {
    float* const scores = row_of(all.scores, row);
    const float* const mask = row_of(all.mask, row);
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
    float* const scores = row_of(all.scores, row);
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

// Each pass over a row waits for the one before. Taking several rows through each fills that time.
void standardize(const StandardizedRows& given) {
  const StandardizedRows batch = given;
  const double share = 1.0 / batch.length;

  float* const means = batch.means;
  for (int64_t row = 0; row < batch.rows; ++row) {
    means[row] =
        batch.centres ? reduce_row<Reducer::sum>(row_of(batch.x, row), batch.length) * share : 0;
  }

  float* const factors = batch.factors;
  for (int64_t row = 0; row < batch.rows; ++row) {
    const double squares =
        reduce_row<Reducer::sum_of_squares>(row_of(batch.x, row), batch.length, means[row]);
    factors[row] = 1 / __builtin_sqrt(squares * share + batch.epsilon);
  }

  for (int64_t row = 0; row < batch.rows; ++row) {
    const Floats mean = splat(means[row]);
    const Floats factor = splat(factors[row]);
    const float* const bias = row_of(batch.bias, row);
    for_each_vector(batch.length, [&](auto place) STRIDEWISE_INLINE {
      const Floats standard =
          hn::Mul(hn::Sub(place.load(floats, row_of(batch.x, row)), mean), factor);
      const Floats shift = bias ? place.load(floats, bias) : splat(0);
      place.store(hn::MulAdd(standard, place.load(floats, row_of(batch.scale, row)), shift), floats,
                  row_of(batch.out, row));
    });
  }
}

}  // namespace

template <>
const ReduceKernels& ReduceKernels::compiled_for<this_isa>() {
  using enum Reducer;
  static constexpr ReduceKernels table = {
      .reducers = {both_ways<sum>, both_ways<sum_of_magnitudes>, both_ways<sum_of_squares>,
                   both_ways<sum_of_exponentials>, both_ways<product>, both_ways<maximum>,
                   both_ways<minimum>},
      .sum_bytes_across = kernels::sum_bytes_across,
      .softmax = kernels::softmax,
      .log_softmax = kernels::log_softmax,
      .softmax_across = kernels::softmax_across,
      .weigh = kernels::weigh,
      .weigh_columns = kernels::weigh_columns,
      .standardize = kernels::standardize,
  };
  return table;
}

}  // namespace stridewise::kernels
