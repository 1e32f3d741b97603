#include "ops/conv/geometry.h"

#include "core/fail.h"
#include "core/shape.h"
#include "ops/conv/arguments.h"

namespace stridewise {
namespace {

// A causal layer pads its whole span before and nothing after, less a stride's worth if it has one.
// PyTorch pads both ends alike, so its signal networks pad after as well and cut those outputs off.
bool is_causal(const Axis& axis, bool is_only_axis) {
  const auto [before, after] = axis.padding;
  return before > 0 && ((before >= axis.span() - axis.stride && after <= 0) ||
                        (is_only_axis && before == axis.span() - 1));
}

}  // namespace

ConvGeometry::ConvGeometry(const Dims& input_shape, const Dims& weight_shape,
                           const ConvOptions& options)
    : groups(options.groups), channels(weight_shape[1]), filters(weight_shape[0] / groups) {
  check_conv_input(input_shape, weight_shape);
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
           axis.padded_size(), " (outside a model, allow_empty gives an empty output instead)");
    }
    causal[axes.size()] = is_causal(axis, input_shape.size() == 3);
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
