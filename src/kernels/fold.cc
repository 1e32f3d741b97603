#include "kernels/fold.h"

#include "kernels/vector_math.h"

namespace stridewise::kernels {
namespace {

using Doubles = hn::Vec<hn::ScalableTag<double>>;
constexpr hn::ScalableTag<double> doubles;
constexpr int64_t double_lanes = float_lanes / 2;

template <Fold Kind>
constexpr float neutral = Kind == Fold::product   ? 1
                          : Kind == Fold::maximum ? -__builtin_inff()
                          : Kind == Fold::minimum ? __builtin_inff()
                                                  : 0;

// What an element contributes. Squaring waits for float64, where it cannot overflow.
template <Fold Kind>
HWY_INLINE Floats term(Floats x, Floats centre) {
  if constexpr (Kind == Fold::sum_of_magnitudes) {
    return hn::Abs(x);
  } else if constexpr (Kind == Fold::sum_of_squares) {
    return hn::Sub(x, centre);
  } else if constexpr (Kind == Fold::sum_of_exponentials) {
    return exp(hn::Sub(x, centre));
  } else {
    return x;
  }
}

template <Fold Kind>
HWY_INLINE Doubles combine(Doubles total, Doubles value) {
  if constexpr (Kind == Fold::sum_of_squares) {
    return hn::MulAdd(value, value, total);
  } else if constexpr (Kind == Fold::product) {
    return hn::Mul(total, value);
  } else if constexpr (Kind == Fold::maximum) {
    return hn::IfThenElse(hn::Or(hn::Gt(value, total), hn::IsNaN(value)), value, total);
  } else if constexpr (Kind == Fold::minimum) {
    return hn::IfThenElse(hn::Or(hn::Lt(value, total), hn::IsNaN(value)), value, total);
  } else {
    return hn::Add(total, value);
  }
}

// A total for each lane of a vector of floats.
template <Fold Kind>
struct Totals {
  HWY_INLINE void include(Floats terms) {
    const hn::Half<hn::ScalableTag<float>> half;
    low = combine<Kind>(low, hn::PromoteTo(doubles, hn::LowerHalf(half, terms)));
    high = combine<Kind>(high, hn::PromoteTo(doubles, hn::UpperHalf(half, terms)));
  }

  HWY_INLINE double merged_with(double total) const {
    if constexpr (neutral<Kind> == 0) {
      return total + hn::GetLane(hn::SumOfLanes(doubles, hn::Add(low, high)));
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

template <Fold Kind>
HWY_INLINE double fold_row(const float* row, int64_t count, float centre = 0,
                           double total = neutral<Kind>) {
  Totals<Kind> totals;
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    const Floats terms = term<Kind>(place.load(floats, row), splat(centre));
    totals.include(place.fill_rest(terms, splat(neutral<Kind>)));
  });
  return totals.merged_with(total);
}

template <Fold Kind>
void along(const FoldPatch& patch) {
  for (int64_t output = 0; output < patch.outputs; ++output) {
    patch.totals[output] = fold_row<Kind>(patch.data + output * patch.stride, patch.terms,
                                          patch.centres[output], patch.totals[output]);
  }
}

template <Fold Kind>
void across(const FoldPatch& patch) {
  for_each_vector(patch.outputs, [&](auto place) STRIDEWISE_INLINE {
    double* const stored = patch.totals + place.start;
    const Floats centres = hn::LoadU(floats, patch.centres + place.start);
    Totals<Kind> totals = {hn::LoadU(doubles, stored), hn::LoadU(doubles, stored + double_lanes)};
    for (int64_t index = 0; index < patch.terms; ++index) {
      totals.include(term<Kind>(place.load(floats, patch.data + index * patch.stride), centres));
    }
    hn::StoreU(totals.low, doubles, stored);
    hn::StoreU(totals.high, doubles, stored + double_lanes);
  });
}

template <Fold Kind>
constexpr FoldKernel both_ways = {along<Kind>, across<Kind>};

void softmax(const float* x, float* out, int64_t count) {
  // Whether the peak notices a NaN does not matter, since the sum will.
  Floats peaks = splat(neutral<Fold::maximum>);
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    peaks = hn::Max(peaks, place.fill_rest(place.load(floats, x), peaks));
  });
  const Floats peak = hn::MaxOfLanes(floats, peaks);

  Totals<Fold::sum> sums;
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    const Floats powers = exp(hn::Sub(place.load(floats, x), peak));
    place.store(powers, floats, out);
    sums.include(place.fill_rest(powers, splat(0)));
  });

  const Floats factor = splat(1 / sums.merged_with(0));
  map_floats(out, out, count, [&](Floats powers) { return hn::Mul(powers, factor); });
}

void standardize(const float* x, const float* scale, const float* bias, float* out, int64_t count,
                 double epsilon) {
  const double share = 1.0 / count;
  const float mean = fold_row<Fold::sum>(x, count) * share;
  const double variance = fold_row<Fold::sum_of_squares>(x, count, mean) * share;
  const Floats factor = splat(1 / __builtin_sqrt(variance + epsilon));

  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    const Floats standard = hn::Mul(hn::Sub(place.load(floats, x), splat(mean)), factor);
    const Floats shift = bias ? place.load(floats, bias) : splat(0);
    place.store(hn::MulAdd(standard, place.load(floats, scale), shift), floats, out);
  });
}

}  // namespace

template <>
const FoldKernels& FoldKernels::compiled_for<this_isa>() {
  using enum Fold;
  static constexpr FoldKernels table = {
      .folds = {both_ways<sum>, both_ways<sum_of_magnitudes>, both_ways<sum_of_squares>,
                both_ways<sum_of_exponentials>, both_ways<product>, both_ways<maximum>,
                both_ways<minimum>},
      .softmax = kernels::softmax,
      .standardize = kernels::standardize,
  };
  return table;
}

}  // namespace stridewise::kernels
