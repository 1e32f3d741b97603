#include "kernels/reduce/reduce.h"

#include "kernels/reduce/totals.h"
#include "kernels/simd/pieces.h"
#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

template <Reducer Kind>
void along(const ReducePatch& patch) {
  for (int64_t output = 0; output < patch.outputs; ++output) {
    patch.totals[output] = reduce_row<Kind>(patch.data + output * patch.stride, patch.terms,
                                            patch.centres[output], patch.totals[output]);
  }
}

// Calls `body(count, place_of)` for up to `Most` vectors of outputs at a time.
template <int Most, class Body>
HWY_INLINE void for_each_group(int64_t outputs, const Body& body) {
  for_each_tile<Most>(outputs / float_lanes, [&](int64_t first, auto count) STRIDEWISE_INLINE {
    body(count,
         [&](int vector) STRIDEWISE_INLINE { return WholeVector{(first + vector) * float_lanes}; });
  });
  if (const int64_t rest = outputs % float_lanes; rest > 0) {
    body(std::integral_constant<int, 1>(), [&](int /*vector*/) STRIDEWISE_INLINE {
      return PartialVector{outputs - rest, rest};
    });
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
  for_each_group<together>(patch.outputs, [&](auto count, const auto& place_of) STRIDEWISE_INLINE {
    reduce_columns<Kind, count>(patch, place_of);
  });
}

template <Reducer Kind>
double along_doubles(const double* terms, int64_t count, double total) {
  Totals<Kind> totals;
  for_each_piece(doubles, count, [&](auto piece) STRIDEWISE_INLINE {
    const Doubles loaded = piece.load(terms);
    const Doubles values =
        hn::IfThenElse(hn::FirstN(doubles, piece.count),
                       Kind == Reducer::sum_of_magnitudes ? hn::Abs(loaded) : loaded,
                       hn::Set(doubles, neutral<Kind>));

    // The two chains take turns.
    totals = {totals.high, combine<Kind>(totals.low, values)};
  });
  return totals.merged_with(total);
}

template <Reducer Kind>
constexpr ReduceKernel both_ways = {
    along<Kind>, across<Kind>,
    Kind == Reducer::sum_of_squares || Kind == Reducer::sum_of_exponentials ? nullptr
                                                                            : along_doubles<Kind>};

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

// Several chains hide the latency, and keep each other short.
template <int Vectors, class PlaceOf>
HWY_INLINE void sum_columns(const SumPatch& patch, const PlaceOf& place_of) {
  constexpr int chains = 4;
  Floats sums[chains][Vectors];
  repeat<chains * Vectors>(
      [&](int index) STRIDEWISE_INLINE { sums[index / Vectors][index % Vectors] = splat(0); });

  const float* row = patch.data;
  for (int64_t left = patch.terms; left > 0; left -= chains) {
    repeat<chains>([&](int chain) STRIDEWISE_INLINE {
      if (chain < left) {
        repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
          Floats& sum = sums[chain][vector];
          sum = hn::Add(sum, place_of(vector).load(floats, row));
        });
        row += patch.stride;
      }
    });
  }

  repeat<Vectors>([&](int vector) STRIDEWISE_INLINE {
    const Floats total = hn::Add(hn::Add(sums[0][vector], sums[1][vector]),
                                 hn::Add(sums[2][vector], sums[3][vector]));
    place_of(vector).store(total, floats, patch.sums);
  });
}

void sum_floats_across(const SumPatch& given) {
  const SumPatch patch = given;
  for_each_group<panel_vectors>(patch.outputs,
                                [&](auto count, const auto& place_of)
                                    STRIDEWISE_INLINE { sum_columns<count>(patch, place_of); });
}

// Each pass over a row waits for the one before. Taking several rows through each fills that time.
void standardize(const StandardizedRows& given) {
  const StandardizedRows batch = given;
  const double share = 1.0 / batch.length;

  float* const means = batch.means;
  for (int64_t row = 0; row < batch.rows; ++row) {
    means[row] = batch.centres ? reduce_row<Reducer::sum>(batch.x[row], batch.length) * share : 0;
  }

  float* const factors = batch.factors;
  for (int64_t row = 0; row < batch.rows; ++row) {
    const double squares =
        reduce_row<Reducer::sum_of_squares>(batch.x[row], batch.length, means[row]);
    factors[row] = 1 / __builtin_sqrt(squares * share + batch.epsilon);
  }

  for (int64_t row = 0; row < batch.rows; ++row) {
    const Floats mean = splat(means[row]);
    const Floats factor = splat(factors[row]);
    const float* const bias = batch.bias[row];
    for_each_vector(batch.length, [&](auto place) STRIDEWISE_INLINE {
      const Floats standard = hn::Mul(hn::Sub(place.load(floats, batch.x[row]), mean), factor);
      const Floats shift = bias ? place.load(floats, bias) : splat(0);
      place.store(hn::MulAdd(standard, place.load(floats, batch.scale[row]), shift), floats,
                  batch.out[row]);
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
      .sum_floats_across = kernels::sum_floats_across,
      .standardize = kernels::standardize,
  };
  return table;
}

}  // namespace stridewise::kernels
