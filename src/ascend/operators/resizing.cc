// Resizing, and its gradients.

#include <cmath>

#include "ascend/operators/define.h"
#include "ascend/operators/filters.h"
#include "ops/resample/resize.h"

namespace stridewise::ascend::operators {
namespace {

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

// `x` is images.
ResizeOptions upsampling(const Operand& x, const Dims& output_size, ResizeOptions options,
                         double height_scale, double width_scale) {
  const Dims shape = resized_shape(x, output_size);
  options.axes = {2, 3};
  options.scales = {effective_scale(x.shape[2], shape[2], height_scale),
                    effective_scale(x.shape[3], shape[3], width_scale)};
  return options;
}

void add_upsample(Call& call, const Operand& self, const Dims& output_size,
                  const ResizeOptions& options, double height_scale, double width_scale,
                  const Operand& out) {
  const Operand x = self.as_images();
  add_resize(call, x, upsampling(x, output_size, options, height_scale, width_scale),
             checked_images(out, self, resized_shape(x, output_size)));
}

void add_upsample_gradient(Call& call, const Operand& dy, const Dims& output_size,
                           const Dims& input_size, const ResizeOptions& options,
                           double height_scale, double width_scale, const Operand& dx) {
  const Operand x = dx.expect_shape(input_size).as_images();
  const Resizing resizing(x, upsampling(x, output_size, options, height_scale, width_scale));
  add_filter_gradient(call, checked_images(dy, dx, resizing.output_shape()), x,
                      [&] { return resizing.filter(); });
}

}  // namespace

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

OPERATOR(UpsampleNearest2dBackward, (input, dy), (integers, output_size), (integers, input_size),
         (value<double>, height_scale), (value<double>, width_scale), (output, dx)) {
  add_upsample_gradient(call, dy, output_size, input_size, nearest(), height_scale, width_scale,
                        dx);
}

OPERATOR(UpsampleBilinear2dBackward, (input, dy), (integers, output_size), (integers, input_size),
         (value<bool>, align_corners), (value<double>, height_scale), (value<double>, width_scale),
         (output, dx)) {
  add_upsample_gradient(call, dy, output_size, input_size, bilinear(align_corners), height_scale,
                        width_scale, dx);
}

OPERATOR(UpsampleBilinear2dBackwardV2, (input, dy), (integers, output_size), (integers, input_size),
         (value<bool>, align_corners), (value<double>, height_scale), (value<double>, width_scale),
         (output, dx)) {
  add_upsample_gradient(call, dy, output_size, input_size, bilinear(align_corners), height_scale,
                        width_scale, dx);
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
