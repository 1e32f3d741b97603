#pragma once

#include "ops/stand_in.h"

namespace stridewise {

/// A view of a tensor that has no memory yet. Its transforms mean what `View`'s do.
struct Placeholder : TensorSpec {
  int64_t size() const { return element_count(shape); }
  bool is_contiguous() const { return stand_in(*this).is_contiguous(); }

  template <class Transform>
  Placeholder viewed(const Transform& transform) const {
    const View before = stand_in(*this);
    const View after = transform(before);
    return {TensorSpec::of(after), slot, offset + after.offset() - before.offset()};
  }

  Placeholder slice(int axis, const Slice& range) const {
    return viewed([&](const View& x) { return x.slice(axis, range); });
  }
  Placeholder permute(const Dims& order) const {
    return viewed([&](const View& x) { return x.permute(order); });
  }
  Placeholder reshape(const Dims& sizes) const {
    return viewed([&](const View& x) { return x.reshape(sizes); });
  }
  Placeholder broadcast_to(const Dims& sizes) const {
    return viewed([&](const View& x) { return x.broadcast_to(sizes); });
  }

  /// From the same first element. It must reach no further than this view does.
  Placeholder as_strided(const Dims& sizes, const Dims& steps) const {
    return {{dtype, sizes, steps}, slot, offset};
  }

  /// Part `index` of the first axis, without that axis.
  Placeholder operator[](int64_t index) const {
    return slice(0, {index, index + 1}).reshape({shape.begin() + 1, shape.end()});
  }

  int slot = 0;
  int64_t offset = 0;  ///< In elements, from the first of the slot's own tensor.
};

}  // namespace stridewise
