#include "ops/conv/geometry.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/pad/geometry.h"

namespace stridewise {
namespace {

constexpr int max_spatial_rank = 3;

template <class T>
void check_length(const PerAxis<T>& list, std::string_view name, int spatial_rank) {
  if (list.size() != 1 && list.size() != spatial_rank) {
    fail(name, " must have one entry, or one for each of the ", spatial_rank, " spatial axes; got ",
         list.size());
  }
}

void check_steps(const Dims& steps, std::string_view name, int spatial_rank) {
  check_length(steps, name, spatial_rank);
  if (*std::min_element(steps.begin(), steps.end()) < 1) {
    fail(name, " must be at least 1, got ", steps);
  }
}

template <class T>
const T& entry_for(const PerAxis<T>& list, int spatial_axis) {
  return list[list.size() == 1 ? 0 : spatial_axis];
}

}  // namespace

void check_conv_weights(const View& w, const std::optional<View>& bias,
                        const ConvOptions& options) {
  const int spatial_rank = w.rank() - 2;
  if (spatial_rank < 1 || spatial_rank > max_spatial_rank) {
    fail("w must have rank 3 to 5, as [M, C / groups, kernel...]; got shape ", w.shape());
  }
  if (w.dtype() != DType::float32) {
    fail("w must have type float32, got ", w.dtype());
  }
  if (std::count(w.shape().begin() + 2, w.shape().end(), 0) > 0) {
    fail("w must have at least one tap on each spatial axis, got shape ", w.shape());
  }

  const int64_t filters = w.shape()[0];
  if (options.groups < 1) {
    fail("groups must be at least 1, got ", options.groups);
  }
  if (filters % options.groups != 0) {
    fail("groups (", options.groups, ") must divide the ", filters,
         " output channels of w, whose shape is ", w.shape());
  }
  if (bias && bias->shape() != Dims{filters}) {
    fail("bias must have shape [", filters, "], one value for each output channel; got ",
         bias->shape());
  }
  if (bias && bias->dtype() != w.dtype()) {
    fail("bias must have the type of w, ", w.dtype(), "; got ", bias->dtype());
  }

  check_steps(options.strides, "strides", spatial_rank);
  check_steps(options.dilations, "dilations", spatial_rank);
  check_length(options.pads, "pads", spatial_rank);
  if (options.auto_pad != AutoPad::none && options.pads != Pads::repeated(options.pads.size(), 0)) {
    fail("pads must be zero when auto_pad is set");
  }
  fill_element(options.pad_mode, options.pad_value, w.dtype());
}

ConvGeometry::ConvGeometry(const Dims& input_shape, const Dims& weight_shape,
                           const ConvOptions& options)
    : groups(options.groups), channels(weight_shape[1]), filters(weight_shape[0] / groups) {
  if (input_shape.size() != weight_shape.size()) {
    fail("x must have rank ", weight_shape.size(), ", as [N, C, ...], to match w of shape ",
         weight_shape, "; got shape ", input_shape);
  }
  with_context("x", [&] { element_count(input_shape); });
  if (input_shape[1] % groups != 0) {
    fail("groups (", groups, ") must divide the ", input_shape[1],
         " channels of x, whose shape is ", input_shape);
  }
  if (input_shape[1] / groups != channels) {
    fail("x of shape ", input_shape, " has ", input_shape[1] / groups,
         " channels per group (groups = ", groups, "), but w of shape ", weight_shape, " expects ",
         channels);
  }
  batch = input_shape[0];

  for (int number = 2; number < input_shape.size(); ++number) {
    Axis axis{.size = input_shape[number],
              .padding = entry_for(options.pads, number - 2),
              .mode = options.pad_mode,
              .kernel = weight_shape[number],
              .stride = entry_for(options.strides, number - 2),
              .dilation = entry_for(options.dilations, number - 2)};
    if (options.auto_pad != AutoPad::none) {
      axis.padding = axis.automatic_padding(options.auto_pad);
    }

    axis.validate(number);
    if (axis.output_size() == 0 && !options.allow_empty) {
      fail("on axis ", number, " the kernel spans ", axis.span(), " (", axis.kernel,
           " taps, dilation ", axis.dilation, "), more than the padded input's size of ",
           axis.padded_size(), "; set allow_empty to get an empty output");
    }
    axes.push_back(axis);
  }
  with_context("output", [&] { element_count(output_shape()); });
}

Dims ConvGeometry::output_shape() const {
  Dims shape = {batch, groups * filters};
  for (const Axis& axis : axes) {
    shape.push_back(axis.output_size());
  }
  return shape;
}

}  // namespace stridewise
