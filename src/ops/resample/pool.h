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

  /// What an average divides its sum by, whatever the window holds. Zero leaves that to the window.
  int64_t divisor = 0;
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

 private:
  AxisFilter axis_filter(const Axis& axis, int64_t outputs) const;

  PoolOptions options_;
  DType dtype_;
  PerAxis<Axis> axes_;
  Dims output_shape_;
};

/// The smallest shape that pools to `pooled`. Every list is given, but for the dilations.
Dims unpooled_shape(Dims pooled, const PoolOptions& window);

/// Pools `x` into a shape that is not empty. On each axis, output `i` covers the inputs from
/// `floor(i * size / outputs)` up to `ceil((i + 1) * size / outputs)`.
SeparableFilter adaptive_pool(PoolKind kind, const TensorSpec& x, const Dims& output_shape);

}  // namespace stridewise
