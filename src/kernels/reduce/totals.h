// Brings vectors of float32 into totals of float64. Only kernel sources may include this.

#pragma once

#include <type_traits>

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

// An extreme needs no float64. Keeping any NaN apart leaves one quick instruction for each vector.
template <Reducer Kind>
struct Extremes {
  HWY_INLINE void include(Floats terms) {
    best = Kind == Reducer::maximum ? hn::Max(best, terms) : hn::Min(best, terms);
    nans = hn::IfThenElse(hn::IsNaN(terms), terms, nans);
  }

  HWY_INLINE double merged_with(double total) const {
    if (!hn::AllFalse(floats, hn::IsNaN(nans))) {
      return __builtin_nan("");
    }
    if constexpr (Kind == Reducer::maximum) {
      const double largest = hn::GetLane(hn::MaxOfLanes(floats, best));
      return largest > total ? largest : total;
    } else {
      const double least = hn::GetLane(hn::MinOfLanes(floats, best));
      return least < total ? least : total;
    }
  }

  Floats best = splat(neutral<Kind>);
  Floats nans = splat(0);
};

template <Reducer Kind>
HWY_INLINE double reduce_row(const float* row, int64_t count, float centre = 0,
                             double total = neutral<Kind>) {
  constexpr bool is_extreme = Kind == Reducer::maximum || Kind == Reducer::minimum;
  std::conditional_t<is_extreme, Extremes<Kind>, Totals<Kind>> totals;
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    const Floats terms = term<Kind>(place.load(floats, row), splat(centre));
    totals.include(place.fill_rest(terms, splat(neutral<Kind>)));
  });
  return totals.merged_with(total);
}

}  // namespace
}  // namespace stridewise::kernels
