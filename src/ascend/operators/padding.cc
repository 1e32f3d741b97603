// The pads. Their lists start at the last axis.

#include "ascend/rules/padding.h"

#include "ascend/operators/define.h"
#include "ops/pad/geometry.h"
#include "ops/pad/pad.h"

namespace stridewise::ascend::operators {
namespace {

void add_pad(Call& call, const Operand& self, const Pads& last_first, const PadOptions& options,
             const Operand& out) {
  if (last_first.size() > self.rank()) {
    fail("the pads must have at most two entries for each axis of shape ", self.shape, ", got ",
         2 * last_first.size());
  }
  Pads pads = Pads::repeated(self.rank(), 0);
  std::copy(last_first.begin(), last_first.end(), std::reverse_iterator(pads.end()));

  out.expect_type(self.dtype);
  out.expect_shape(pads.empty() ? self.shape : padded_shape(self.shape, pads, options.mode));
  const PadOptions converted = {options.mode,
                                fill_element(options.mode, options.value, self.dtype)};
  call.add_step(
      [=](const Frame& frame) { pad_unchecked(frame[out], frame[self], pads, converted); });
}

void add_border(Call& call, PadMode mode, int axes, const Operand& self, const Pads& padding,
                const Operand& out) {
  self.expect_rank(axes + 1, axes + 2);
  if (padding.size() != axes) {
    fail("padding must have ", 2 * axes, " entries, got ", 2 * padding.size());
  }

  const Operand x = self.channels_first();
  for (int entry = 0; entry < axes && mode != PadMode::edge; ++entry) {
    check_single_copy(mode, x.shape[x.rank() - 1 - entry], padding[entry], "padding");
  }
  add_pad(call, x, padding, {.mode = mode}, out.channels_first());
}

}  // namespace

OPERATOR(ConstantPadNd, (input, self), (pairs, pad), (scalar, value), (output, out)) {
  check_product_pads(selected_product(), self.dtype, "self");
  if (!pad.empty()) {
    check_whole_bytes(self.dtype, pad[0], "the first two entries of pad");
  }
  add_pad(call, self, pad, {.value = value}, out);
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

}  // namespace stridewise::ascend::operators
