// Covers a row with vectors of any lane type. `for_each_vector` is the same for float32 alone.

#pragma once

#include "kernels/simd/simd.h"

namespace stridewise::kernels {
namespace {

template <class D, bool IsWhole>
struct Piece {
  HWY_INLINE hn::Vec<D> load(const hn::TFromD<D>* row) const {
    return IsWhole ? hn::LoadU(D(), row + start) : load_first(D(), row + start, count);
  }

  HWY_INLINE void store(hn::Vec<D> vector, hn::TFromD<D>* row) const {
    IsWhole ? hn::StoreU(vector, D(), row + start) : store_first(vector, D(), row + start, count);
  }

  int64_t start;
  int64_t count = lanes_of<D>;
};

template <class D, class Body>
HWY_INLINE void for_each_piece(D /*d*/, int64_t count, const Body& body) {
  int64_t start = 0;
  for (; start + lanes_of<D> <= count; start += lanes_of<D>) {
    body(Piece<D, true>{start});
  }
  if (start < count) {
    body(Piece<D, false>{start, count - start});
  }
}

}  // namespace
}  // namespace stridewise::kernels
