#include "ops/conv/problem.h"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/shape.h"
#include "ops/conv/arguments.h"
#include "ops/conv/zero_points.h"
#include "ops/pad/geometry.h"
#include "ops/precision.h"

namespace stridewise {
namespace {

OperandStrides strides_along(const ConvSpecs& specs, int axis) {
  return {specs.x.used_stride(axis), specs.out.used_stride(axis),
          specs.residual ? specs.residual->used_stride(axis) : 0};
}

bool is_pointwise(const Axis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && !axis.is_padded();
}

OperandStrides whole_length(const PixelAxis& source) {
  const auto [input, output, residual] = source.strides;
  return {input * source.outputs, output * source.outputs, residual * source.outputs};
}

// Leaves out an axis that does nothing, and joins a pointwise one to a pointwise neighbour.
void append(PerAxis<PixelAxis>& axes, PixelAxis inner) {
  inner.axis.stride = inner.outputs == 1 ? 1 : inner.axis.stride;
  inner.axis.dilation = inner.axis.kernel == 1 ? 1 : inner.axis.dilation;
  if (!is_pointwise(inner.axis) || inner.axis.size != inner.outputs) {
    axes.push_back(inner);
    return;
  }
  if (inner.outputs == 1) {
    return;
  }

  if (!axes.empty() && is_pointwise(axes.back().axis) &&
      axes.back().strides == whole_length(inner)) {
    inner.outputs *= axes.back().outputs;
    inner.axis.size = inner.outputs;
    axes.pop_back();
  }
  axes.push_back(inner);
}

Epilogue epilogue_of(const ConvSpecs& specs, const ConvOptions& options) {
  const Quantization& rule = options.quantization;
  Epilogue epilogue = {.activation = options.activation,
                       .output = {specs.out.dtype, rule.y_scale.value_or(1), rule.y_zero_point}};
  if (specs.residual) {
    epilogue.residual = {specs.residual->dtype, rule.residual_scale, rule.residual_zero_point};
  }
  return epilogue;
}

}  // namespace

ConvProblem::ConvProblem(const ConvGeometry& geometry, const ConvSpecs& specs, DType weight_dtype,
                         const ConvOptions& options)
    : batch(geometry.batch),
      groups(geometry.groups),
      channels(std::max<int64_t>(geometry.channels, 1)),
      filters(geometry.filters),
      channel_strides(strides_along(specs, 1)),
      input_dtype(specs.x.dtype),
      input_zero_point(effective_zero_point(options.quantization)),
      epilogue(epilogue_of(specs, options)),
      is_strict(options.strict),
      may_round(allows_rounding(options.precision, weight_dtype)) {
  STRIDEWISE_DCHECK(element_count(specs.out.shape) > 0);

  // With no channels each output is a sum of nothing. One channel that is all zero padding gives
  // the same, and spares every algorithm the case.
  const bool sums_nothing = geometry.channels == 0;
  fill = is_quantized(input_dtype) || sums_nothing
             ? Scalar(input_zero_point).to(input_dtype)
             : fill_element(options.pad_mode, options.pad_value, input_dtype);

  append(axes, {Axis{.size = geometry.batch}, geometry.batch, strides_along(specs, 0)});
  for (int number = 2; number < specs.out.rank(); ++number) {
    const int64_t outputs = specs.out.shape[number];
    const Axis axis =
        sums_nothing ? Axis{.size = 0, .padding = {0, outputs}} : geometry.axes[number - 2];
    append(axes, {axis, outputs, strides_along(specs, number), geometry.causal[number - 2]});
  }
  if (axes.empty()) {
    axes.push_back({});
  }
}

void ConvProblem::add_gate() {
  is_gated = true;
  if (batch == 1 || axes[0].outputs == batch) {
    return;
  }
  PixelAxis& pixels = axes[0];
  pixels.axis.size = pixels.outputs /= batch;
  const PixelAxis images = {Axis{.size = batch}, batch, whole_length(pixels)};
  axes.push_back(images);
  std::rotate(axes.begin(), axes.end() - 1, axes.end());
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

bool ConvProblem::allows_pixel_lanes() const {
  const Axis& last = axes.back().axis;
  return shuffle.factor == 1 && narrow(last.padded_size() + Wide{last.stride} * 256);
}

bool ConvProblem::has_interleaved_input() const {
  const int64_t pixel_stride = std::abs(axes.back().strides.input);
  return channel_strides.input != 0 &&
         (pixel_stride == 0 || std::abs(channel_strides.input) < pixel_stride);
}

}  // namespace stridewise
