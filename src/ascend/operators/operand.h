// A view of memory whose address is not known until the work is launched.

#pragma once

#include <string_view>

#include "acl/acl_base.h"
#include "ops/tensor_spec.h"
#include "stridewise/view.h"

namespace stridewise::ascend::operators {

struct Operand : TensorSpec {
  /// For checks that take a view. It has no memory behind it.
  View outline() const;

  Operand slice(int axis, const Slice& range) const;
  Operand permute(const Dims& order) const;
  Operand reshape(const Dims& sizes) const;
  Operand broadcast_to(const Dims& sizes) const;

  /// With the axes in the order `[N, C, ...]`, whatever order the format names.
  Operand channels_first() const;

  /// As `[N, C, H, W]`, for a tensor of rank 4 or, without N, of rank 3.
  Operand as_images() const;

  bool is_empty() const { return element_count(shape) == 0; }

  // These throw an error that names the argument, and otherwise return it.
  const Operand& expect_shape(const Dims& expected) const;
  const Operand& expect_type(DType expected) const;
  const Operand& expect_rank(int lowest, int highest) const;
  const Operand& expect_floats() const;

  /// Which of the call's pieces of memory this lies in, and how many elements into it.
  int slot = 0;
  int64_t offset = 0;

  std::string_view name;
  aclFormat format = ACL_FORMAT_ND;

  /// Whether `channels_first` has moved the axes, which a message about the shape must then say.
  bool is_reordered = false;
};

}  // namespace stridewise::ascend::operators
