#include "graph/operators/conv_border.h"

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "graph/ir/fusion.h"
#include "graph/operators/pad.h"
#include "graph/plan/plan.h"
#include "ops/conv/arguments.h"
#include "ops/conv/geometry.h"
#include "ops/pad/geometry.h"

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
int64_t combined(int64_t first, int64_t second) {
  const std::optional<int64_t> sum = narrow(Wide{first} + second);
  if (!sum || (first < 0 && second > 0)) {
    fail("pads of ", first, " and then ", second, " are not one pad");
  }
  return *sum;
}

}  // namespace

void merge_fused_pad(const NodePlanner& planner, const TensorSpec& w,
                     const std::optional<Scalar>& own_fill, ConvOptions& options) {
  constexpr PadInputs inputs = {Fusion::pads, Fusion::pad_value, Fusion::pad_axes};
  const TensorSpec& x = planner.input(0);
  const Pads all_pads = read_pads(planner, inputs);
  const PadMode mode = read_pad_mode(*planner.node().fusion->pad_attributes);
  const Pads own = own_pads(padded_shape(x.shape, all_pads, mode), w, options);
  if (all_pads[0] != Padding() || all_pads[1] != Padding()) {
    fail("a convolution cannot pad images or channels");
  }

  check_pad_value(planner, inputs);
  const std::optional<Tensor> value = planner.constant(inputs.value);
  const Scalar fill = value ? pad_value(*value, x.dtype) : Scalar::from_code(x.dtype, 0);
  const Pads pads(all_pads.begin() + 2, all_pads.end());
  const bool same_fill = mode == PadMode::constant && own_fill && fill.code() == own_fill->code();

  options.auto_pad = AutoPad::none;
  options.pads = own;
  if (same_fill || is_zero(pads)) {
    for (int axis = 0; axis < own.size(); ++axis) {
      options.pads[axis] = {combined(pads[axis].before, own[axis].before),
                            combined(pads[axis].after, own[axis].after)};
    }
    return;
  }

  // An integer convolution's only fill is its zero point.
  if (!is_zero(own) || (mode == PadMode::constant && !is_floating_point(x.dtype))) {
    fail("the two borders hold different things");
  }
  options.pads = pads;
  options.pad_mode = mode;
  options.pad_value = mode == PadMode::constant ? fill : 0;
}

}  // namespace stridewise::graph
