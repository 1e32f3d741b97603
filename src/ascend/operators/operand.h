// A tensor of the client's, or a part of one, whose address is not known until the work is
// launched.

#pragma once

#include <string_view>

#include "acl/acl_base.h"
#include "ops/compose/placeholder.h"

namespace stridewise::ascend::operators {

struct Operand : Placeholder {
  Operand(const Placeholder& tensor, std::string_view argument = {},
          aclFormat label = ACL_FORMAT_ND)
      : Placeholder(tensor), name(argument), format(label) {}

  /// Another view, or a converted copy, that goes by the same name.
  Operand as(const Placeholder& other) const;

  /// With the axes in the order `[N, C, ...]`, whatever order the format names.
  Operand channels_first() const;

  /// The same for a tensor of so many spatial axes, which may lack N.
  Operand as_images(int spatial_axes = 2) const;

  /// A tensor of rank 0 answers to axis 0 and axis -1.
  Operand with_an_axis() const { return rank() == 0 ? as(reshape(1)) : *this; }

  /// Lines up a list, which has an entry for each channel or one for all, with the axes of `x`.
  Placeholder per_channel_of(const Operand& x) const;

  /// Counts the parameter `dim` from the start.
  int axis_of(int64_t dim) const;

  // These throw an error that names the argument, and otherwise return it.
  const Operand& expect_shape(const Dims& expected) const;
  const Operand& expect_type(DType expected) const;
  const Operand& expect_rank(int lowest, int highest) const;
  const Operand& expect_floats() const;
  const Operand& expect_indices() const;

  /// Throws such an error if it does not broadcast.
  Placeholder spread_to(const Dims& sizes) const;

  std::string_view name;
  aclFormat format;

  /// Whether `channels_first` has moved the axes, which a message about the shape must then say.
  bool is_reordered = false;
};

}  // namespace stridewise::ascend::operators
