// Pooling and resizing.

#include <cmath>

#include "ascend/operators/define.h"
#include "ascend/operators/windows.h"
#include "ops/resample/plan.h"
#include "ops/resample/pool.h"
#include "ops/resample/resize.h"

namespace stridewise::ascend::operators {
namespace {

// `out` as images, after a check in the rank that the client used.
Operand checked_images(const Operand& out, const Operand& self, const Dims& shape) {
  out.channels_first().expect_shape({shape.end() - self.rank(), shape.end()});
  return out.as_images();
}

void add_filter(Call& call, const Operand& x, const Operand& out,
                FunctionRef<SeparableFilter()> filter) {
  if (out.expect_type(x.dtype).is_empty()) {
    return;
  }
  const ResamplePlan plan(x, out, filter());
  call.add_plan(plan, {x}, {out});
}

PoolOptions read_window(const Dims& kernel, const Dims& stride, const Dims& padding,
                        const Dims& dilation, bool ceil_mode) {
  return {.kernel = per_axis(kernel, 2, "the kernel's size"),
          .strides = per_axis(stride.empty() ? kernel : stride, 2, "stride"),
          .dilations = per_axis(dilation.empty() ? 1 : dilation, 2, "dilation"),
          .pads = window_pads(padding.empty() ? 0 : padding, 2),
          .ceil_mode = ceil_mode};
}

Pooling add_pool(Call& call, const Operand& self, const PoolOptions& options, const Operand& out) {
  const Operand x = self.as_images();
  const Pooling pooling(x, options);
  add_filter(call, x, checked_images(out, self, pooling.output_shape()),
             [&] { return pooling.filter(); });
  return pooling;
}

void check_padding_within_half(const Pooling& pooling) {
  for (const Axis& axis : pooling.axes()) {
    if (const int64_t pad = std::max(axis.padding.before, axis.padding.after);
        pad > axis.span() / 2) {
      fail("padding must be at most half of the kernel's ", axis.span(), ", got ", pad);
    }
  }
}

Dims resized_shape(const Operand& x, const Dims& output_size) {
  const Dims sizes = per_axis(output_size, 2, "output_size");
  if (std::min({sizes[0], sizes[1], x.shape[2], x.shape[3]}) < 1) {
    fail("the height and width must be positive, in self and in output_size; got ",
         Dims{x.shape[2], x.shape[3]}, " and ", sizes);
  }
  return {x.shape[0], x.shape[1], sizes[0], sizes[1]};
}

ResizeOptions nearest() {
  return {.coordinates = Coordinates::asymmetric, .nearest = NearestRule::floor};
}

ResizeOptions bilinear(bool align_corners) {
  return {.interpolation = Interpolation::linear,
          .coordinates = align_corners ? Coordinates::align_corners : Coordinates::half_pixel};
}

void add_resize(Call& call, const Operand& x, const ResizeOptions& options, const Operand& out) {
  const Resizing resizing(x, options);
  add_filter(call, x, out.expect_shape(resizing.output_shape()), [&] { return resizing.filter(); });
}

// Clients say "unset" with 0, -1 or 1, so a scale counts only if it leads to the output's size.
double effective_scale(int64_t size, int64_t outputs, double scale) {
  const double scaled = scale * static_cast<double>(size);
  const auto wanted = static_cast<double>(outputs);
  const double ratio = wanted / static_cast<double>(size);
  const bool fits = size != outputs && scaled >= wanted &&
                    scaled < std::nextafter(static_cast<float>(wanted + 1), 0.0f);
  return fits ? scale : ratio;
}

void add_upsample(Call& call, const Operand& self, const Dims& output_size, ResizeOptions options,
                  double height_scale, double width_scale, const Operand& out) {
  const Operand x = self.as_images();
  const Dims shape = resized_shape(x, output_size);
  options.axes = {2, 3};
  options.scales = {effective_scale(x.shape[2], shape[2], height_scale),
                    effective_scale(x.shape[3], shape[3], width_scale)};
  add_resize(call, x, options, checked_images(out, self, shape));
}

}  // namespace

OPERATOR(MaxPool, (input, self), (integers, kernel_shape), (integers, strides),
         (value<int64_t>, auto_pad), (integers, pads), (integers, dilations),
         (value<int64_t>, ceil_mode), (output, out)) {
  if (auto_pad != 0) {
    fail("auto_pad must be 0, got ", auto_pad);
  }
  add_pool(call, self, read_window(kernel_shape, strides, pads, dilations, ceil_mode != 0), out);
}

OPERATOR(MaxPool2dWithIndices, (input, self), (integers, kernel_size), (integers, stride),
         (integers, padding), (integers, dilation), (value<bool>, ceil_mode), (output, out),
         (output, indices)) {
  const Pooling pooling =
      add_pool(call, self, read_window(kernel_size, stride, padding, dilation, ceil_mode), out);
  check_padding_within_half(pooling);
  if (indices.dtype != DType::int32 && indices.dtype != DType::int64) {
    fail("indices must have type int32 or int64, got ", indices.dtype);
  }

  // The search is fastest in float32, which holds every narrower type exactly.
  const Operand x =
      call.input_as(self.dtype == DType::float64 ? self.dtype : DType::float32, self.as_images());
  const Operand places = checked_images(indices, self, pooling.output_shape());
  call.add_step([=](const Frame& frame) {
    pooling.locate_maxima(frame[places], frame[x], Numbering::within_channel);
  });
}

OPERATOR(AvgPool2d, (input, self), (integers, kernel_size), (integers, strides),
         (integers, paddings), (value<bool>, ceil_mode), (value<bool>, count_include_pad),
         (value<int64_t>, divisor_override), (cube_math, cube_math_type), (output, out)) {
  PoolOptions options = read_window(kernel_size, strides, paddings, {}, ceil_mode);
  options.kind = PoolKind::average;
  options.count_padding = count_include_pad;
  options.divisor = divisor_override;
  check_padding_within_half(add_pool(call, self, options, out));
}

OPERATOR(AdaptiveAvgPool2d, (input, self), (integers, output_size), (output, out)) {
  const Operand x = self.expect_floats().as_images();
  const Dims shape = resized_shape(x, output_size);
  add_filter(call, x, checked_images(out, self, shape), [&] { return adaptive_average(x, shape); });
}

OPERATOR(UpsampleNearest2d, (input, self), (integers, output_size), (output, out)) {
  add_upsample(call, self, output_size, nearest(), 0, 0, out);
}

OPERATOR(UpsampleNearest2dV2, (input, self), (integers, output_size), (value<float>, height_scale),
         (value<float>, width_scale), (output, out)) {
  add_upsample(call, self, output_size, nearest(), height_scale, width_scale, out);
}

OPERATOR(UpsampleBilinear2d, (input, self), (integers, output_size), (value<bool>, align_corners),
         (value<double>, height_scale), (value<double>, width_scale), (output, out)) {
  add_upsample(call, self, output_size, bilinear(align_corners), height_scale, width_scale, out);
}

OPERATOR(Resize, (input, self), (floats, scales), (text, mode), (output, out)) {
  if (mode != "nearest" && mode != "bilinear") {
    fail("mode must be nearest or bilinear, got '", mode, "'");
  }
  if (scales.size() != 4) {
    fail("scales must have 4 entries, got ", scales.size());
  }
  self.expect_rank(4, 4);
  out.expect_rank(4, 4);

  // Clients divide sizes to get scales, which may leave a product on either side of the size.
  for (int axis = 0; axis < 4; ++axis) {
    const double scaled = double{scales[axis]} * static_cast<double>(self.shape[axis]);
    if (!(std::abs(scaled - static_cast<double>(out.shape[axis])) < 1)) {
      fail("scale ", Scalar(scales[axis]), " does not turn size ", self.shape[axis],
           " of self into size ", out.shape[axis], " of out, on axis ", axis);
    }
  }

  ResizeOptions options = mode == "nearest" ? nearest() : bilinear(false);
  options.sizes = out.shape;
  add_resize(call, self, options, out);
}

}  // namespace stridewise::ascend::operators
