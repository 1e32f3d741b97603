#include "ops/conv/problem.h"

#include <cstdlib>

namespace stridewise {
namespace {

// A stride that is never used may be anything, so it stays out of the arithmetic.
int64_t used_stride(const TensorSpec& tensor, int axis) {
  return tensor.shape[axis] > 1 && element_count(tensor.shape) > 0 ? tensor.strides[axis] : 0;
}

bool is_pointwise(const Axis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && !axis.is_padded();
}

// Leaves out an axis that does nothing, and joins a pointwise one to a pointwise neighbour.
void append(PerAxis<PixelAxis>& axes, PixelAxis inner) {
  inner.axis.stride = inner.outputs == 1 ? 1 : inner.axis.stride;
  inner.axis.dilation = inner.axis.kernel == 1 ? 1 : inner.axis.dilation;
  if (is_pointwise(inner.axis) && inner.outputs == 1) {
    return;
  }

  if (!axes.empty() && is_pointwise(inner.axis) && is_pointwise(axes.back().axis) &&
      inner.axis.size == inner.outputs &&
      axes.back().input_stride == inner.input_stride * inner.outputs &&
      axes.back().output_stride == inner.output_stride * inner.outputs) {
    inner.outputs *= axes.back().outputs;
    inner.axis.size = inner.outputs;
    axes.pop_back();
  }
  axes.push_back(inner);
}

}  // namespace

ConvProblem::ConvProblem(const ConvGeometry& geometry, const TensorSpec& x, const TensorSpec& out,
                         const Scalar& fill_element)
    : groups(geometry.groups),
      channels(geometry.channels),
      filters(geometry.filters),
      input_channel_stride(used_stride(x, 1)),
      output_channel_stride(used_stride(out, 1)),
      fill(fill_element) {
  append(axes,
         {Axis{.size = geometry.batch}, geometry.batch, used_stride(x, 0), used_stride(out, 0)});
  for (int number = 2; number < x.rank(); ++number) {
    append(axes, {geometry.axes[number - 2], out.shape[number], used_stride(x, number),
                  used_stride(out, number)});
  }
  if (axes.empty()) {
    axes.push_back({});
  }
}

int64_t ConvProblem::taps() const {
  int64_t product = 1;
  for (const PixelAxis& pixel_axis : axes) {
    product *= pixel_axis.axis.kernel;
  }
  return product;
}

int64_t ConvProblem::pixels() const {
  int64_t product = 1;
  for (const PixelAxis& pixel_axis : axes) {
    product *= pixel_axis.outputs;
  }
  return product;
}

bool ConvProblem::has_interleaved_input() const {
  const int64_t pixel_stride = std::abs(axes.back().input_stride);
  return input_channel_stride != 0 &&
         (pixel_stride == 0 || std::abs(input_channel_stride) < pixel_stride);
}

}  // namespace stridewise
