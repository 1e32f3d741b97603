// What the loops in a composer's steps share.

#pragma once

#include <algorithm>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "ops/computation.h"
#include "ops/elementwise/map.h"
#include "ops/even_cut.h"
#include "runtime/parallel.h"

namespace stridewise {

template <class T>
const T* input_as(const Operands& operands, size_t index) {
  return static_cast<const T*>(operands.inputs[index].data());
}

template <class T>
T* output_as(const Operands& operands, size_t index = 0) {
  return static_cast<T*>(operands.outputs[index].data());
}

/// Calls `body` with a zero of the C++ type for float32 or float64.
template <class Body>
decltype(auto) with_real_type(DType real, const Body& body) {
  return real == DType::float32 ? body(float{}) : body(double{});
}

/// The product of the sizes from axis `first` up to `last`.
inline int64_t size_of_axes(const Dims& shape, int first, int last) {
  return element_count({shape.begin() + first, shape.begin() + last});
}

/// Shares items among threads, as a few long ranges each. `body` takes one item and the worker.
template <class Body>
void for_each_item(int64_t count, int threads, const Body& body) {
  constexpr int64_t ranges_each = 4;
  const EvenCut ranges(count, 1, threads * ranges_each);
  parallel_for(ranges.pieces(), threads, [&](int64_t range, int worker) {
    for (int64_t item = ranges.start(range), end = ranges.end(range); item < end; ++item) {
      body(item, worker);
    }
  });
}

/// Applies a function of one row in place.
inline void apply_to_row(const MapFunction& function, void* row, int64_t count) {
  function.kernel({{row}, row, count, function.constants});
}

}  // namespace stridewise
