#include "ops/shape/unfold.h"

#include <algorithm>

#include "core/fail.h"
#include "core/shape.h"
#include "ops/pad/pad.h"

namespace stridewise {
namespace {

void check_steps(const Dims& steps, std::string_view name) {
  if (steps.size() != 2 || std::min(steps[0], steps[1]) < 1) {
    fail(name, " must have two entries of at least 1, got ", steps);
  }
}

// What one tap reads as the window moves along an axis: fill, then evenly spaced data, then fill.
struct Track {
  Slice data;
  Padding fill;
};

Track track_of(const Axis& axis, int64_t tap) {
  const int64_t outputs = axis.output_size();
  const auto run_from = [&](int64_t output) {
    return axis.run(axis.position(output, tap), outputs - output, axis.stride);
  };

  const Run first = run_from(0);
  const int64_t before = first.is_fill ? first.count : 0;
  const Run data = before < outputs ? run_from(before) : first;
  if (data.is_fill) {
    return {{0, 0}, {outputs, 0}};
  }
  return {{data.index, data.index + (data.count - 1) * axis.stride + 1, axis.stride},
          {before, outputs - before - data.count}};
}

}  // namespace

Unfolding::Unfolding(const Dims& shape, const UnfoldOptions& options) {
  if (shape.size() != 4) {
    fail("x must have rank 4, as [N, C, H, W]; got shape ", shape);
  }
  check_steps(options.kernel, "the kernel's shape");
  check_steps(options.strides, "strides");
  check_steps(options.dilations, "dilations");
  if (options.pads.size() != 2) {
    fail("pads must have two entries, got ", options.pads.size());
  }

  split_shape_ = {shape[0], shape[1], options.kernel[0], options.kernel[1]};
  for (int spatial = 0; spatial < 2; ++spatial) {
    const Axis& axis = axes_[spatial] = {.size = shape[spatial + 2],
                                         .padding = options.pads[spatial],
                                         .kernel = options.kernel[spatial],
                                         .stride = options.strides[spatial],
                                         .dilation = options.dilations[spatial]};
    axis.validate(spatial + 2);
    if (axis.output_size() == 0) {
      fail("the kernel spans ", axis.span(), " on axis ", spatial + 2, ", which has only ",
           axis.padded_size(), " elements with its padding");
    }
    split_shape_.push_back(axis.output_size());
  }

  with_context("output", [&] { element_count(split_shape_); });
  output_shape_ = {shape[0], shape[1] * options.kernel[0] * options.kernel[1],
                   split_shape_[4] * split_shape_[5]};
}

// All that one tap reads is a padded slice of the input.
void Unfolding::run(const View& x, const MutableView& out) const {
  if (out.size() == 0) {
    return;
  }

  const MutableView split = out.reshape(split_shape_);
  const Dims tap_shape = {split_shape_[0], split_shape_[1], split_shape_[4], split_shape_[5]};
  for_each_index({axes_[0].kernel, axes_[1].kernel}, [&](const Dims& tap) {
    const Track rows = track_of(axes_[0], tap[0]);
    const Track columns = track_of(axes_[1], tap[1]);
    pad_unchecked(
        split.slice(2, {tap[0], tap[0] + 1}).slice(3, {tap[1], tap[1] + 1}).reshape(tap_shape),
        x.slice(2, rows.data).slice(3, columns.data), {0, 0, rows.fill, columns.fill}, {});
  });
}

}  // namespace stridewise
