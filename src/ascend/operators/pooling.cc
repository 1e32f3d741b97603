// The pools, and their gradients.

#include "ascend/operators/define.h"
#include "ascend/operators/filters.h"
#include "ascend/operators/windows.h"
#include "core/arithmetic.h"
#include "ops/gradient/pools.h"
#include "ops/resample/maxima.h"
#include "ops/resample/pool.h"

namespace stridewise::ascend::operators {
namespace {

PoolOptions pool_window(int axes, const Dims& kernel, const Dims& stride, const Dims& padding,
                        const Dims& dilation, bool ceil_mode) {
  return {.kernel = per_axis(kernel, axes, "the kernel's size"),
          .strides = per_axis(stride.empty() ? kernel : stride, axes, "stride"),
          .dilations = per_axis(dilation.empty() ? 1 : dilation, axes, "dilation"),
          .pads = window_pads(padding.empty() ? 0 : padding, axes),
          .ceil_mode = ceil_mode};
}

PoolOptions averaging(PoolOptions window, bool counts_padding, int64_t divisor) {
  window.kind = PoolKind::average;
  window.count_padding = counts_padding;
  window.divisor = divisor;
  return window;
}

// A pool of fixed or adaptive windows over the tensor `self`.
class Pool {
 public:
  Pool(const Operand& self, const PoolOptions& options)
      : self_(self),
        x_(self.as_images(options.kernel.size())),
        fixed_(std::in_place, x_, options),
        shape_(fixed_->output_shape()) {}

  Pool(const Operand& self, int axes, PoolKind kind, const Dims& output_size)
      : self_(self),
        x_(self.expect_floats().as_images(axes)),
        kind_(kind),
        shape_(resized_shape(x_, output_size)) {}

  // For a gradient, whose `dy` alone tells the size.
  static Pool adaptive_for(const Operand& dy, const Operand& self, int axes, PoolKind kind) {
    const Dims shape = dy.as_images(axes).shape;
    return {self, axes, kind, {shape.begin() + 2, shape.end()}};
  }

  const Pool& with_little_padding() const {
    for (const Axis& axis : fixed_->axes()) {
      if (const int64_t pad = std::max(axis.padding.before, axis.padding.after);
          pad > axis.span() / 2) {
        fail("padding must be at most half of the kernel's ", axis.span(), ", got ", pad);
      }
    }
    return *this;
  }

  const Dims& shape() const { return shape_; }
  Operand pooled(const Operand& tensor) const { return checked_images(tensor, self_, shape_); }

  void add(Call& call, const Operand& out) const {
    add_filter(call, x_, pooled(out), [&] { return filter(); });
  }

  void add_with_indices(Call& call, const Operand& out, const Operand& indices) const {
    add(call, out);
    locate(call, pooled(indices.expect_indices()));
  }

  // The search is fastest in float32, which holds every narrower type exactly.
  void locate(Call& call, const Placeholder& indices, const OptionalPlaceholder& in = {}) const {
    if (indices.size() > 0) {
      const auto search = [windows = filter()](const Operands& operands) {
        locate_maxima(operands.outputs[0], operands.inputs[0], windows, Numbering::within_channel);
      };
      const DType real = x_.dtype == DType::float64 ? x_.dtype : DType::float32;
      call.add_step(search, {in ? *in : call.input_as(real, x_)}, {indices});
    }
  }

  void add_average_gradient(Call& call, const Operand& dy, const Operand& dx) const {
    call.leave_alone(self_);
    add_filter_gradient(call, pooled(dy), checked_images(dx, self_, x_.shape),
                        [&] { return filter(); });
  }

  void add_maximum_gradient(Call& call, const Operand& dy, const Placeholder& indices,
                            const Operand& dx) const {
    call.leave_alone(self_);
    call.set(checked_images(dx.expect_floats(), self_, x_.shape),
             add_at_maxima(call, pooled(dy), indices, x_.shape));
  }

 private:
  SeparableFilter filter() const {
    return fixed_ ? fixed_->filter() : adaptive_pool(kind_, x_, shape_);
  }

  Operand self_;
  Operand x_;
  std::optional<Pooling> fixed_;
  PoolKind kind_ = PoolKind::maximum;
  Dims shape_;
};

// Only the gradient reads a mask, whose rows have two bytes for each window and some to spare. The
// first two rows of each channel hold its int32 indices. A window of one tap needs none.
struct PoolMask {
  PoolMask(Call& call, const Pool& pool, const PoolOptions& window, const Operand& self,
           const Operand& mask)
      : indices(call.temporary(DType::int32, pool.shape())), whole(mask) {
    const Dims& shape = pool.shape();
    const int64_t windows = shape[2] * shape[3];
    const Dims rows = {shape[0], shape[1], element_count(window.kernel),
                       32 * (divide_up(windows, 16) + 1)};
    whole = mask.expect_type(DType::int8)
                .expect_shape({rows.end() - self.rank(), rows.end()})
                .reshape(rows);
    if (rows[2] > 1) {
      bytes = {TensorSpec::dense(DType::int8, {shape[0], shape[1], 2, 2 * windows}), indices.slot};
    }
  }

  Placeholder stored() const { return whole.slice(2, {0, 2}).slice(3, {0, bytes->shape[3]}); }

  Placeholder indices;
  Placeholder whole;
  OptionalPlaceholder bytes;  // Those of the indices.
};

}  // namespace

OPERATOR(MaxPool, (input, self), (integers, kernel_shape), (integers, strides),
         (value<int64_t>, auto_pad), (integers, pads), (integers, dilations),
         (value<int64_t>, ceil_mode), (output, out)) {
  if (auto_pad != 0) {
    fail("auto_pad must be 0, got ", auto_pad);
  }
  Pool(self, pool_window(2, kernel_shape, strides, pads, dilations, ceil_mode != 0)).add(call, out);
}

OPERATOR(MaxPool2dWithIndices, (input, self), (integers, kernel_size), (integers, stride),
         (integers, padding), (integers, dilation), (value<bool>, ceil_mode), (output, out),
         (output, indices)) {
  const Pool pool(self, pool_window(2, kernel_size, stride, padding, dilation, ceil_mode));
  pool.with_little_padding().add_with_indices(call, out, indices);
}

OPERATOR(MaxPool3dWithArgmax, (input, self), (integers, kernel_size), (integers, stride),
         (integers, padding), (integers, dilation), (value<bool>, ceil_mode), (output, out),
         (output, indices)) {
  const Pool pool(self, pool_window(3, kernel_size, stride, padding, dilation, ceil_mode));
  pool.with_little_padding().add_with_indices(call, out, indices);
}

OPERATOR(MaxPool2dWithIndicesBackward, (input, dy), (input, self), (input, indices),
         (integers, kernel_size), (integers, stride), (integers, padding), (integers, dilation),
         (value<bool>, ceil_mode), (output, dx)) {
  const Pool pool(self, pool_window(2, kernel_size, stride, padding, dilation, ceil_mode));
  pool.add_maximum_gradient(call, dy, pool.pooled(indices), dx);
}

OPERATOR(MaxPool3dWithArgmaxBackward, (input, dy), (input, self), (input, indices),
         (integers, kernel_size), (integers, stride), (integers, padding), (integers, dilation),
         (value<bool>, ceil_mode), (output, dx)) {
  const Pool pool(self, pool_window(3, kernel_size, stride, padding, dilation, ceil_mode));
  pool.add_maximum_gradient(call, dy, pool.pooled(indices), dx);
}

OPERATOR(MaxPool2dWithMask, (input, self), (integers, kernel_size), (integers, stride),
         (integers, padding), (integers, dilation), (value<bool>, ceil_mode), (output, out),
         (output, mask)) {
  const PoolOptions window = pool_window(2, kernel_size, stride, padding, dilation, ceil_mode);
  const Pool pool(self, window);
  const PoolMask kept(call, pool.with_little_padding(), window, self, mask);
  pool.add(call, out);
  call.copy(kept.whole, call.scalar(0, DType::int8));
  if (kept.bytes) {
    pool.locate(call, kept.indices);
    call.copy(kept.stored(), *kept.bytes);
  }
}

OPERATOR(MaxPool2dWithMaskBackward, (input, dy), (input, self), (input, mask),
         (integers, kernel_size), (integers, stride), (integers, padding), (integers, dilation),
         (value<bool>, ceil_mode), (output, dx)) {
  const PoolOptions window = pool_window(2, kernel_size, stride, padding, dilation, ceil_mode);
  const Pool pool(self, window);
  const PoolMask kept(call, pool, window, self, mask);
  if (kept.bytes) {
    call.copy(*kept.bytes, kept.stored());
  } else {
    pool.locate(call, kept.indices, call.constant(0.0F).broadcast_to(self.as_images().shape));
  }
  pool.add_maximum_gradient(call, dy, kept.indices, dx);
}

OPERATOR(AvgPool2d, (input, self), (integers, kernel_size), (integers, strides),
         (integers, paddings), (value<bool>, ceil_mode), (value<bool>, count_include_pad),
         (value<int64_t>, divisor_override), (cube_math, cube_math_type), (output, out)) {
  const PoolOptions window = pool_window(2, kernel_size, strides, paddings, {}, ceil_mode);
  const Pool pool(self, averaging(window, count_include_pad, divisor_override));
  pool.with_little_padding().add(call, out);
}

OPERATOR(AvgPool3d, (input, self), (integers, kernel_size), (integers, strides),
         (integers, paddings), (value<bool>, ceil_mode), (value<bool>, count_include_pad),
         (value<int64_t>, divisor_override), (output, out)) {
  const PoolOptions window = pool_window(3, kernel_size, strides, paddings, {}, ceil_mode);
  const Pool pool(self, averaging(window, count_include_pad, divisor_override));
  pool.with_little_padding().add(call, out);
}

OPERATOR(AvgPool2dBackward, (input, dy), (input, self), (integers, kernel_size),
         (integers, strides), (integers, paddings), (value<bool>, ceil_mode),
         (value<bool>, count_include_pad), (value<int64_t>, divisor_override),
         (cube_math, cube_math_type), (output, dx)) {
  const PoolOptions window = pool_window(2, kernel_size, strides, paddings, {}, ceil_mode);
  const Pool pool(self, averaging(window, count_include_pad, divisor_override));
  pool.with_little_padding().add_average_gradient(call, dy, dx);
}

OPERATOR(AvgPool3dBackward, (input, dy), (input, self), (integers, kernel_size),
         (integers, strides), (integers, paddings), (value<bool>, ceil_mode),
         (value<bool>, count_include_pad), (value<int64_t>, divisor_override), (output, dx)) {
  const PoolOptions window = pool_window(3, kernel_size, strides, paddings, {}, ceil_mode);
  const Pool pool(self, averaging(window, count_include_pad, divisor_override));
  pool.with_little_padding().add_average_gradient(call, dy, dx);
}

OPERATOR(AdaptiveAvgPool2d, (input, self), (integers, output_size), (output, out)) {
  Pool(self, 2, PoolKind::average, output_size).add(call, out);
}

OPERATOR(AdaptiveAvgPool3d, (input, self), (integers, output_size), (output, out)) {
  Pool(self, 3, PoolKind::average, output_size).add(call, out);
}

OPERATOR(AdaptiveAvgPool2dBackward, (input, dy), (input, self), (output, dx)) {
  Pool::adaptive_for(dy, self, 2, PoolKind::average).add_average_gradient(call, dy, dx);
}

OPERATOR(AdaptiveAvgPool3dBackward, (input, dy), (input, self), (output, dx)) {
  Pool::adaptive_for(dy, self, 3, PoolKind::average).add_average_gradient(call, dy, dx);
}

OPERATOR(AdaptiveMaxPool2d, (input, self), (integers, output_size), (output, out),
         (output, indices)) {
  Pool(self, 2, PoolKind::maximum, output_size).add_with_indices(call, out, indices);
}

OPERATOR(AdaptiveMaxPool2dBackward, (input, dy), (input, self), (input, indices), (output, dx)) {
  const Pool pool = Pool::adaptive_for(dy, self, 2, PoolKind::maximum);
  pool.add_maximum_gradient(call, dy, pool.pooled(indices), dx);
}

}  // namespace stridewise::ascend::operators
