#include "ops/conv/transposed/geometry.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/fail.h"
#include "core/shape.h"
#include "ops/conv/arguments.h"

namespace stridewise {
namespace {

// Sizes and pads stay under this, so that no sum of a few of them overflows.
constexpr int64_t largest_extent = int64_t{1} << 60;

int64_t checked_extent(Wide extent, int number) {
  if (extent > largest_extent || extent < -largest_extent) {
    fail("the output's size on axis ", number, " is too large for 64 bits");
  }
  return static_cast<int64_t>(extent);
}

// The output's size before anything is cut.
int64_t full_size(const Dims& input_shape, const Dims& weight_shape,
                  const ConvTransposeOptions& options, int number) {
  const TransposedAxis axis = transposed_window(weight_shape, options, number - 2);
  return checked_extent(Wide{input_shape[number] - 1} * axis.stride, number) +
         checked_extent(Wide{axis.kernel - 1} * axis.dilation, number) + 1 +
         checked_extent(entry_for(options.output_padding, number - 2), number);
}

// An output that is to be longer than the taps reach grows at its end, so that input 0 stays put.
Padding split(int64_t total, AutoPad rule) {
  if (total < 0) {
    return {0, total};
  }
  const int64_t half = total / 2;
  return rule == AutoPad::same_upper ? Padding{half, total - half} : Padding{total - half, half};
}

}  // namespace

int64_t TransposedAxis::phases() const {
  return std::min(kernel, stride / std::gcd(stride, dilation));
}

int64_t TransposedAxis::first_output(int64_t phase) const {
  const int64_t remainder = (phase * dilation - before) % stride;
  return remainder < 0 ? remainder + stride : remainder;
}

Axis TransposedAxis::phase_axis(int64_t phase) const {
  STRIDEWISE_DCHECK(phase < phases() && first_output(phase) < outputs);
  Axis axis{.size = size,
            .kernel = divide_up(kernel - phase, phases()),
            .dilation = dilation / std::gcd(stride, dilation)};

  // The phase's first output takes this input through its first tap, which reversed is its last.
  const int64_t first = first_output(phase);
  const int64_t last_input = (first + before - phase * dilation) / stride;
  const int64_t count = divide_up(outputs - first, stride);
  axis.padding = {axis.span() - 1 - last_input, last_input + count - size};
  return axis;
}

TransposedAxis transposed_window(const Dims& weight_shape, const ConvTransposeOptions& options,
                                 int spatial_axis) {
  return {.kernel = weight_shape[2 + spatial_axis],
          .stride = entry_for(options.strides, spatial_axis),
          .dilation = entry_for(options.dilations, spatial_axis)};
}

TransposedGeometry::TransposedGeometry(const Dims& input_shape, const Dims& weight_shape,
                                       const ConvTransposeOptions& options) {
  check_conv_input(input_shape, weight_shape);
  if (input_shape[1] != weight_shape[0]) {
    fail("x of shape ", input_shape, " has ", input_shape[1], " channels, but w of shape ",
         weight_shape, " expects ", weight_shape[0]);
  }

  output_shape = {input_shape[0], weight_shape[1] * options.groups};
  for (int number = 2; number < input_shape.size(); ++number) {
    TransposedAxis axis = transposed_window(weight_shape, options, number - 2);
    axis.size = input_shape[number];

    const int64_t full = full_size(input_shape, weight_shape, options, number);
    Padding cut = entry_for(options.pads, number - 2);
    if (options.auto_pad == AutoPad::same_upper || options.auto_pad == AutoPad::same_lower) {
      cut = split(full - checked_extent(Wide{axis.size} * axis.stride, number), options.auto_pad);
    }

    axis.before = checked_extent(cut.before, number);
    axis.outputs = checked_extent(Wide{full} - cut.before - cut.after, number);
    if (axis.outputs < 0) {
      fail("pads (", cut.before, ", ", cut.after, ") on axis ", number, " cut more than the ", full,
           " outputs that there are");
    }
    axes.push_back(axis);
    output_shape.push_back(axis.outputs);
  }
  with_context("output", [&] { element_count(output_shape); });
}

Pads pads_for_output_size(const Dims& input_shape, const Dims& weight_shape,
                          const ConvTransposeOptions& options, const Dims& spatial_output) {
  check_conv_input(input_shape, weight_shape);
  if (spatial_output.size() != input_shape.size() - 2) {
    fail("the output size must have one entry for each of the ", input_shape.size() - 2,
         " spatial axes, got ", spatial_output);
  }

  Pads pads;
  for (int number = 2; number < input_shape.size(); ++number) {
    const int64_t wanted = checked_extent(spatial_output[number - 2], number);
    pads.push_back(
        split(full_size(input_shape, weight_shape, options, number) - wanted, options.auto_pad));
  }
  return pads;
}

}  // namespace stridewise
