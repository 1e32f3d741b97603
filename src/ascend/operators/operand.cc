#include "ascend/operators/operand.h"

#include "ascend/meta/descriptors.h"
#include "core/dtype.h"
#include "core/fail.h"

namespace stridewise::ascend::operators {
namespace {

Operand laid_out_as(Operand operand, const View& view) {
  operand.shape = view.shape();
  operand.strides = view.strides();
  operand.offset = view.offset();
  return operand;
}

}  // namespace

View Operand::outline() const {
  static const std::byte nowhere{};
  return {std::span(&nowhere, 2 * max_reach_bytes), dtype, shape, strides, offset};
}

Operand Operand::slice(int axis, const Slice& range) const {
  return laid_out_as(*this, outline().slice(axis, range));
}

Operand Operand::permute(const Dims& order) const {
  return laid_out_as(*this, outline().permute(order));
}

Operand Operand::reshape(const Dims& sizes) const {
  return laid_out_as(*this, outline().reshape(sizes));
}

Operand Operand::broadcast_to(const Dims& sizes) const {
  return laid_out_as(*this, with_context(name, [&] { return outline().broadcast_to(sizes); }));
}

Operand Operand::channels_first() const {
  const Dims order = format == ACL_FORMAT_NHWC    ? Dims{0, 3, 1, 2}
                     : format == ACL_FORMAT_NDHWC ? Dims{0, 4, 1, 2, 3}
                     : format == ACL_FORMAT_HWCN  ? Dims{3, 2, 0, 1}
                                                  : Dims{};

  // Clients put labels on tensors of other ranks too, where they mean nothing.
  if (order.size() != rank()) {
    return *this;
  }
  Operand reordered = permute(order);
  reordered.format = ACL_FORMAT_ND;
  reordered.is_reordered = true;
  return reordered;
}

Operand Operand::as_images() const {
  expect_rank(3, 4);
  return rank() == 4 ? channels_first() : reshape({1, shape[0], shape[1], shape[2]});
}

const Operand& Operand::expect_shape(const Dims& expected) const {
  if (shape != expected) {
    fail(name, " must have shape ", expected, ", got ", shape,
         is_reordered ? ", both with the channels moved to axis 1" : "");
  }
  return *this;
}

const Operand& Operand::expect_type(DType expected) const {
  if (dtype != expected) {
    fail(name, " must have type ", expected, ", got ", dtype);
  }
  return *this;
}

const Operand& Operand::expect_rank(int lowest, int highest) const {
  if (rank() < lowest || rank() > highest) {
    fail(name, " must have rank ", lowest, highest > lowest ? concatenate(" to ", highest) : "",
         ", got shape ", shape);
  }
  return *this;
}

const Operand& Operand::expect_floats() const {
  if (!is_floating_point(dtype) || element_bits(dtype) < 16) {
    fail(name, " must have type float16, bfloat16, float32 or float64; got ", dtype);
  }
  return *this;
}

}  // namespace stridewise::ascend::operators
