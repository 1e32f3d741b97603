// The pads and their gradients. Their lists start at the last axis.

#include "ascend/rules/padding.h"

#include "ascend/operators/define.h"
#include "ops/pad/backward.h"
#include "ops/pad/geometry.h"
#include "ops/pad/pad.h"

namespace stridewise::ascend::operators {
namespace {

Pads for_every_axis(const Operand& self, const Pads& last_first) {
  if (last_first.size() > self.rank()) {
    fail("the pads must have at most two entries for each axis of shape ", self.shape, ", got ",
         2 * last_first.size());
  }
  Pads pads = Pads::repeated(self.rank(), 0);
  std::copy(last_first.begin(), last_first.end(), std::reverse_iterator(pads.end()));
  return pads;
}

void add_pad(Call& call, const Operand& self, const Pads& pads, const PadOptions& options,
             const Operand& out) {
  out.expect_type(self.dtype);
  out.expect_shape(pads.empty() ? self.shape : padded_shape(self.shape, pads, options.mode));
  const PadOptions converted = {options.mode,
                                fill_element(options.mode, options.value, self.dtype)};
  const auto run = [=](const Operands& operands) {
    pad_unchecked(operands.outputs[0], operands.inputs[0], pads, converted);
  };
  call.add_step(run, {self}, {out});
}

// For `self` with its channels first.
Pads border_pads(PadMode mode, int axes, const Operand& self, const Pads& padding) {
  self.expect_rank(axes + 1, axes + 2);
  if (padding.size() != axes) {
    fail("padding must have ", 2 * axes, " entries, got ", 2 * padding.size());
  }

  const Operand x = self.channels_first();
  for (int entry = 0; entry < axes && mode != PadMode::edge; ++entry) {
    check_single_copy(mode, x.shape[x.rank() - 1 - entry], padding[entry], "padding");
  }
  return for_every_axis(x, padding);
}

void add_border(Call& call, PadMode mode, int axes, const Operand& self, const Pads& padding,
                const Operand& out) {
  add_pad(call, self.channels_first(), border_pads(mode, axes, self, padding), {.mode = mode},
          out.channels_first());
}

void add_border_gradient(Call& call, PadMode mode, int axes, const Operand& dy, const Operand& self,
                         const Pads& padding, const Operand& dx) {
  const Pads pads = border_pads(mode, axes, self, padding);
  const Dims shape = self.channels_first().shape;
  call.leave_alone(self);
  const auto run = [=](const Operands& operands) {
    fold_padding(operands.outputs[0], operands.inputs[0], pads, mode);
  };
  call.add_step(run,
                {dy.channels_first().expect_floats().expect_shape(padded_shape(shape, pads, mode))},
                {dx.channels_first().expect_floats().expect_shape(shape)});
}

}  // namespace

OPERATOR(ConstantPadNd, (input, self), (pairs, pad), (scalar, value), (output, out)) {
  check_product_pads(selected_product(), self.dtype, "self");
  if (!pad.empty()) {
    check_whole_bytes(self.dtype, pad[0], "the first two entries of pad");
  }
  add_pad(call, self, for_every_axis(self, pad), {.value = value}, out);
}

OPERATOR(ReflectionPad1d, (input, self), (pairs, padding), (output, out)) {
  add_border(call, PadMode::reflect, 1, self, padding, out);
}

OPERATOR(ReflectionPad2d, (input, self), (pairs, padding), (output, out)) {
  add_border(call, PadMode::reflect, 2, self, padding, out);
}

OPERATOR(ReflectionPad3d, (input, self), (pairs, padding), (output, out)) {
  add_border(call, PadMode::reflect, 3, self, padding, out);
}

OPERATOR(ReplicationPad1d, (input, self), (pairs, padding), (output, out)) {
  add_border(call, PadMode::edge, 1, self, padding, out);
}

OPERATOR(ReplicationPad2d, (input, self), (pairs, padding), (output, out)) {
  add_border(call, PadMode::edge, 2, self, padding, out);
}

OPERATOR(ReplicationPad3d, (input, self), (pairs, padding), (output, out)) {
  add_border(call, PadMode::edge, 3, self, padding, out);
}

OPERATOR(CircularPad2d, (input, self), (pairs, padding), (output, out)) {
  add_border(call, PadMode::wrap, 2, self, padding, out);
}

OPERATOR(CircularPad3d, (input, self), (pairs, padding), (output, out)) {
  add_border(call, PadMode::wrap, 3, self, padding, out);
}

OPERATOR(ReflectionPad1dBackward, (input, dy), (input, self), (pairs, padding), (output, dx)) {
  add_border_gradient(call, PadMode::reflect, 1, dy, self, padding, dx);
}

OPERATOR(ReflectionPad2dBackward, (input, dy), (input, self), (pairs, padding), (output, dx)) {
  add_border_gradient(call, PadMode::reflect, 2, dy, self, padding, dx);
}

OPERATOR(ReflectionPad3dBackward, (input, dy), (input, self), (pairs, padding), (output, dx)) {
  add_border_gradient(call, PadMode::reflect, 3, dy, self, padding, dx);
}

OPERATOR(ReplicationPad1dBackward, (input, dy), (input, self), (pairs, padding), (output, dx)) {
  add_border_gradient(call, PadMode::edge, 1, dy, self, padding, dx);
}

OPERATOR(ReplicationPad2dBackward, (input, dy), (input, self), (pairs, padding), (output, dx)) {
  add_border_gradient(call, PadMode::edge, 2, dy, self, padding, dx);
}

OPERATOR(ReplicationPad3dBackward, (input, dy), (input, self), (pairs, padding), (output, dx)) {
  add_border_gradient(call, PadMode::edge, 3, dy, self, padding, dx);
}

OPERATOR(CircularPad2dBackward, (input, dy), (input, self), (pairs, padding), (output, dx)) {
  add_border_gradient(call, PadMode::wrap, 2, dy, self, padding, dx);
}

OPERATOR(CircularPad3dBackward, (input, dy), (input, self), (pairs, padding), (output, dx)) {
  add_border_gradient(call, PadMode::wrap, 3, dy, self, padding, dx);
}

}  // namespace stridewise::ascend::operators
