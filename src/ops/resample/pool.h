// Max and average pooling over 1 to 3 spatial axes, as separable filters. Only taps that meet the
// data are listed, so a huge kernel or pad costs nothing.

#pragma once

#include <cstdint>

#include "core/axis.h"
#include "ops/resample/filter.h"
#include "ops/tensor_spec.h"

namespace stridewise {

enum class PoolKind : uint8_t { maximum, average };

/// Each list has one entry per spatial axis. Only `kernel` has no default, and must not be empty.
struct PoolOptions {
  PoolKind kind = PoolKind::maximum;
  Dims kernel{};
  Dims strides{};
  Dims dilations{};
  Pads pads{};
  AutoPad auto_pad = AutoPad::none;

  /// Keep a last window that overhangs the padding. Automatic padding ignores this.
  bool ceil_mode = false;

  /// Whether an average counts the padding as zeros, or leaves it out.
  bool count_padding = false;
};

/// A window that meets no data gives the type's lowest value as its maximum, and 0 as its average.
class Pooling {
 public:
  /// `x` is `[N, C, ...]`, of a floating-point type or, for a maximum, int8 or uint8.
  Pooling(const TensorSpec& x, const PoolOptions& options);

  const PoolOptions& options() const { return options_; }
  const PerAxis<Axis>& axes() const { return axes_; }
  const Dims& output_shape() const { return output_shape_; }

  /// For an output that is not empty.
  SeparableFilter filter() const;

  /// Writes where each window's first maximum lies, as an int64 index into a flattened `x`, or -1.
  /// `column_major` reverses the order of the spatial axes in that index.
  void locate_maxima(const MutableView& indices, const View& x, bool column_major) const;

 private:
  AxisFilter axis_filter(const Axis& axis, int64_t outputs) const;

  PoolOptions options_;
  PerAxis<Axis> axes_;
  Dims output_shape_;
};

}  // namespace stridewise
