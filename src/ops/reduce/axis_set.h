#pragma once

#include <cstdint>
#include <span>

#include "ops/shape/rules.h"
#include "ops/tensor_spec.h"

namespace stridewise {

/// The axes that a reduction removes.
class AxisSet {
 public:
  AxisSet() = default;

  /// Negative axes count from the last. Throws for one that is out of range or repeated.
  AxisSet(std::span<const int64_t> axes, int rank) {
    for (const int64_t axis : distinct_axes(Dims(axes.begin(), axes.end()), rank)) {
      bits_ |= 1u << axis;
    }
  }

  static AxisSet only(int64_t axis, int rank) { return {std::span(&axis, 1), rank}; }

  /// Those along which a tensor of this shape is broadcast.
  static AxisSet of_size_one(const Dims& shape) {
    uint32_t bits = 0;
    for (int axis = 0; axis < shape.size(); ++axis) {
      bits |= shape[axis] == 1 ? 1u << axis : 0;
    }
    return AxisSet(bits);
  }

  /// Axis `first`, which is not negative, and all after it.
  static AxisSet from(int first) { return AxisSet(~0u << first); }

  bool contains(int axis) const { return (bits_ >> axis & 1) != 0; }
  AxisSet others() const { return AxisSet(~bits_); }

  /// `shape` with these axes cut to size 1.
  Dims collapse(Dims shape) const {
    for (int axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = contains(axis) ? 1 : shape[axis];
    }
    return shape;
  }

  /// `shape` without these axes.
  Dims remove(const Dims& shape) const {
    Dims rest;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (!contains(axis)) {
        rest.push_back(shape[axis]);
      }
    }
    return rest;
  }

  /// A reduction's output with the input's rank, whether or not it kept these axes.
  TensorSpec restore(const TensorSpec& out, int rank) const {
    if (out.rank() == rank) {
      return out;
    }
    TensorSpec full = {out.dtype, {}, {}};
    for (int axis = 0, next = 0; axis < rank; ++axis) {
      full.shape.push_back(contains(axis) ? 1 : out.shape[next]);
      full.strides.push_back(contains(axis) ? 0 : out.strides[next++]);
    }
    return full;
  }

 private:
  explicit AxisSet(uint32_t bits) : bits_(bits) {}

  uint32_t bits_ = 0;
};

}  // namespace stridewise
