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

}  // namespace
}  // namespace stridewise::kernels
