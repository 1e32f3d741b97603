// Whole vectors of float32, and a loop that covers a row of any length with them.

#pragma once

#include "kernels/simd/simd.h"

namespace stridewise::kernels {
namespace {

using Floats = hn::Vec<hn::ScalableTag<float>>;
inline constexpr hn::ScalableTag<float> floats;
inline constexpr int64_t float_lanes = lanes_of<hn::ScalableTag<float>>;

using Doubles = hn::Vec<hn::ScalableTag<double>>;
inline constexpr hn::ScalableTag<double> doubles;
inline constexpr int64_t double_lanes = lanes_of<hn::ScalableTag<double>>;

HWY_INLINE Floats splat(float value) {
  return hn::Set(floats, value);
}

/// The place of a whole vector in a row. `D` may be any tag with as many lanes as `floats`.
struct WholeVector {
  template <class D>
  HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* row) const {
    return hn::LoadU(d, row + start);
  }

  template <class D>
  HWY_INLINE void store(hn::Vec<D> vector, D d, hn::TFromD<D>* row) const {
    hn::StoreU(vector, d, row + start);
  }

  HWY_INLINE Floats fill_rest(Floats vector, Floats /*filler*/) const { return vector; }

  int64_t start;
};

/// The place of a row's last few elements. The other lanes load as zero and are not stored.
struct PartialVector {
  template <class D>
  HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* row) const {
    return load_first(d, row + start, count);
  }

  template <class D>
  HWY_INLINE void store(hn::Vec<D> vector, D d, hn::TFromD<D>* row) const {
    store_first(vector, d, row + start, count);
  }

  HWY_INLINE Floats fill_rest(Floats vector, Floats filler) const {
    return hn::IfThenElse(hn::FirstN(floats, count), vector, filler);
  }

  int64_t start;
  int64_t count;
};

/// Calls `body(place)` for each vector of a row. The last elements meet the same instructions as
/// the rest, so a result does not depend on where its element lies, and none is visited twice.
template <class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t start = 0;
  for (; start + float_lanes <= count; start += float_lanes) {
    body(WholeVector{start});
  }
  if (start < count) {
    body(PartialVector{start, count - start});
  }
}

/// `destination[i] = function(source[i])`, which may be in place.
template <class Function>
HWY_INLINE void map_floats(const float* source, float* destination, int64_t count,
                           const Function& function) {
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    place.store(function(place.load(floats, source)), floats, destination);
  });
}

/// Covers a row like `for_each_vector`, with `finish(middle(start(place), place), place)`. A long
/// chain of steps fills the core's queues with work that only waits. So each turn takes three
/// vectors one stage further, which leaves it three short chains.
template <class Start, class Middle, class Finish>
HWY_INLINE void for_each_vector_in_stages(int64_t count, const Start& start, const Middle& middle,
                                          const Finish& finish) {
  const auto at = [](int64_t vector)
                      STRIDEWISE_INLINE { return WholeVector{vector * float_lanes}; };
  const auto at_once = [&](auto place)
                           STRIDEWISE_INLINE { finish(middle(start(place), place), place); };
  const int64_t whole = count / float_lanes;
  if (whole > 1) {
    auto older = middle(start(at(0)), at(0));
    auto newer = start(at(1));
    for (int64_t vector = 0; vector < whole - 2; ++vector) {
      finish(older, at(vector));
      older = middle(newer, at(vector + 1));
      newer = start(at(vector + 2));
    }
    finish(older, at(whole - 2));
    finish(middle(newer, at(whole - 1)), at(whole - 1));
  } else if (whole == 1) {
    at_once(at(0));
  }
  if (count > whole * float_lanes) {
    at_once(PartialVector{whole * float_lanes, count - whole * float_lanes});
  }
}

}  // namespace
}  // namespace stridewise::kernels
