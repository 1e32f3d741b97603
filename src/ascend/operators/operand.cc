#include "ascend/operators/operand.h"

#include "core/dtype.h"
#include "core/fail.h"
#include "ops/shape/rules.h"

namespace stridewise::ascend::operators {

Operand Operand::as(const Placeholder& other) const {
  Operand renamed = {other, name, format};
  renamed.is_reordered = is_reordered;
  return renamed;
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
  Operand reordered = {permute(order), name};
  reordered.is_reordered = true;
  return reordered;
}

Operand Operand::as_images(int spatial_axes) const {
  expect_rank(spatial_axes + 1, spatial_axes + 2);
  return rank() == spatial_axes + 2 ? channels_first() : as(reshape(unsqueezed_shape(shape, {0})));
}

Placeholder Operand::per_channel_of(const Operand& x) const {
  Dims lined_up = Dims::repeated(x.rank(), 1);
  if (expect_floats().size() != 1 || rank() > 1) {
    x.expect_rank(2, max_rank);
    lined_up[1] = expect_shape(x.shape[1]).shape[0];
  }
  return reshape(lined_up);
}

int Operand::axis_of(int64_t dim) const {
  return with_context("dim", [&] { return normalize_axis(dim, rank()); });
}

Placeholder Operand::spread_to(const Dims& sizes) const {
  return with_context(name, [&] { return broadcast_to(sizes); });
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

const Operand& Operand::expect_indices() const {
  if (dtype != DType::int32 && dtype != DType::int64) {
    fail(name, " must have type int32 or int64, got ", dtype);
  }
  return *this;
}

}  // namespace stridewise::ascend::operators
