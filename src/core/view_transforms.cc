// Slicing, permuting, reshaping and broadcasting: new strides over the same storage.

#include <algorithm>
#include <bitset>

#include "core/fail.h"
#include "core/shape.h"
#include "stridewise/view.h"

namespace stridewise {
namespace {

// Walks both shapes from the last axis. New axes are cut from a chunk of evenly spaced elements,
// which may grow to take in the next old axis only if the spacing carries on.
std::optional<Dims> strides_after_reshape(const View& view, const Dims& shape) {
  Dims strides = dense_strides(shape);
  if (view.size() == 0) {
    return strides;
  }

  int old_axis = view.rank();
  int64_t chunk_size = 1;
  int64_t chunk_stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    while (chunk_size % shape[axis] != 0) {
      --old_axis;
      if (view.shape()[old_axis] == 1) {
        continue;
      }
      if (chunk_size == 1) {
        chunk_stride = view.strides()[old_axis];
      } else if (view.strides()[old_axis] != chunk_stride * chunk_size) {
        return std::nullopt;
      }
      chunk_size *= view.shape()[old_axis];
    }
    strides[axis] = chunk_stride;
    chunk_stride *= shape[axis];
    chunk_size /= shape[axis];
  }
  return strides;
}

}  // namespace

View View::slice(int axis, const Slice& range) const {
  axis = with_context("slice", [&] { return normalize_axis(axis, rank()); });
  if (range.step == 0) {
    fail("slice: step must not be 0");
  }

  // Going backwards, the bounds run from the last element to just before the first.
  const bool forwards = range.step > 0;
  const int64_t size = shape_[axis];
  const int64_t lowest = forwards ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto resolve = [&](std::optional<int64_t> bound, int64_t fallback) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, lowest, highest) : fallback;
  };
  const int64_t start = resolve(range.start, forwards ? lowest : highest);
  const int64_t stop = resolve(range.stop, forwards ? highest : lowest);
  const int64_t last = forwards ? stop - 1 : stop + 1;

  View result = *this;
  result.shape_[axis] =
      (forwards ? start < stop : start > stop) ? (last - start) / range.step + 1 : 0;
  if (result.size() > 0) {
    result.offset_ += start * strides_[axis];
    result.strides_[axis] *= result.shape_[axis] > 1 ? range.step : 1;
  }
  return result;
}

View View::permute(const Dims& order) const {
  View result = *this;
  std::bitset<max_rank> used;
  for (int axis = 0; axis < order.size(); ++axis) {
    const int source = with_context("permute", [&] { return normalize_axis(order[axis], rank()); });
    used.set(source);
    result.shape_[axis] = shape_[source];
    result.strides_[axis] = strides_[source];
  }

  if (order.size() != rank() || static_cast<int>(used.count()) != rank()) {
    fail("permute: order must name each of the ", rank(), " axes once, got ", order);
  }
  return result;
}

View View::reshape(const Dims& shape) const {
  View result = *this;
  result.shape_ = with_context("reshape", [&] { return infer_shape(shape, size()); });

  const std::optional<Dims> strides = strides_after_reshape(*this, result.shape_);
  if (!strides) {
    fail("reshape: shape ", shape_, " with strides ", strides_, " cannot become ", result.shape_,
         " without a copy");
  }
  result.strides_ = *strides;
  return result;
}

View View::broadcast_to(const Dims& shape) const {
  Dims strides = Dims::repeated(shape.size(), 0);
  const int new_axes = shape.size() - rank();
  for (int axis = 0; axis < rank(); ++axis) {
    if (new_axes < 0 || (shape_[axis] != 1 && shape_[axis] != shape[new_axes + axis])) {
      fail("broadcast_to: shape ", shape_, " does not broadcast to ", shape);
    }
    strides[new_axes + axis] = shape_[axis] == 1 ? 0 : strides_[axis];
  }
  return as_strided(shape, strides, offset_);
}

View View::as_strided(const Dims& shape, const Dims& strides, int64_t offset) const {
  View result(device_, storage_, dtype_, shape, strides, offset);
  result.owner_ = owner_;
  return result;
}

}  // namespace stridewise
