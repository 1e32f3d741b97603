#include "graph/operators/conv_border.h"

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "graph/ir/fusion.h"
#include "graph/operators/pad.h"
#include "ops/conv/arguments.h"
#include "ops/conv/geometry.h"
#include "ops/pad/geometry.h"
#include "ops/stand_in.h"

namespace stridewise::graph {
namespace {

bool is_zero(const Pads& pads) {
  return pads == Pads::repeated(pads.size(), 0);
}

// The convolution's own pads, with `auto_pad` worked out for an input of this shape.
Pads own_pads(const Dims& input_shape, const TensorSpec& w, const ConvOptions& options) {
  check_conv_weights(stand_in(w), std::nullopt, options);
  Pads pads;
  for (const Axis& axis : ConvGeometry(input_shape, w.shape, options).axes) {
    pads.push_back(axis.padding);
  }
  return pads;
}

// Padding after a crop must not bring the cropped elements back.
std::optional<int64_t> combined(int64_t first, int64_t second) {
  return first < 0 && second > 0 ? std::nullopt : narrow(Wide{first} + second);
}

std::optional<std::string> add_pads(const Pads& first, Pads& second) {
  for (int axis = 0; axis < second.size(); ++axis) {
    const std::optional<int64_t> before = combined(first[axis].before, second[axis].before);
    const std::optional<int64_t> after = combined(first[axis].after, second[axis].after);
    if (!before || !after) {
      return concatenate("the convolution pads axis ", axis + 2, " where the Pad crops it");
    }
    second[axis] = {*before, *after};
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> merge_fused_pad(const NodePlanner& planner,
                                           const std::optional<Scalar>& own_fill,
                                           ConvOptions& options) {
  const PadInputs inputs = {planner.port(Role::border_pads), planner.port(Role::border_fill),
                            planner.port(Role::border_axes)};
  const TensorSpec& x = planner.input(0);
  const Pads all_pads = read_pads(planner, inputs);
  const PadMode mode = *planner.node().fusion->border;
  const Pads own = own_pads(padded_shape(x.shape, all_pads, mode),
                            planner.input(planner.port(Role::weights)), options);
  if (all_pads[0] != Padding() || all_pads[1] != Padding()) {
    return "a convolution cannot pad images or channels";
  }

  Scalar fill = Scalar::from_code(x.dtype, 0);
  if (mode == PadMode::constant && planner.has_input(inputs.value)) {
    check_pad_value(planner, inputs);
    fill = pad_value(planner.constant(inputs.value).value(), x.dtype);
  }
  const Pads pads(all_pads.begin() + 2, all_pads.end());
  const bool same_fill = mode == PadMode::constant && own_fill && fill.code() == own_fill->code();

  options.auto_pad = AutoPad::none;
  options.pads = own;
  if (same_fill || is_zero(pads)) {
    return add_pads(pads, options.pads);
  }

  if (!is_zero(own)) {
    return "the convolution's own padding holds something else";
  }
  if (mode == PadMode::constant && !is_floating_point(x.dtype)) {
    return "an integer convolution's only fill is its zero point";
  }
  options.pads = pads;
  options.pad_mode = mode;
  options.pad_value = mode == PadMode::constant ? fill : 0;
  return std::nullopt;
}

}  // namespace stridewise::graph
