#include "ops/pad/geometry.h"

#include <algorithm>

#include "core/fail.h"

namespace stridewise {
namespace {

// Whether `inner` can be folded into `outer`. A border on `outer` then grows by whole rows, which
// only a constant one can do: a mirror would reverse each row too.
bool can_merge(const StridedAxis& outer, const StridedAxis& inner) {
  return !inner.axis.is_padded() &&
         (!outer.axis.is_padded() || outer.axis.mode == PadMode::constant) &&
         outer.source_stride == inner.source_stride * inner.axis.size &&
         outer.destination_stride == inner.destination_stride * inner.axis.size;
}

StridedAxis merge(const StridedAxis& outer, StridedAxis inner) {
  const int64_t row = inner.axis.size;
  inner.axis.size = outer.axis.size * row;
  inner.axis.padding = {outer.axis.padding.before * row, outer.axis.padding.after * row};
  return inner;
}

}  // namespace

Dims padded_shape(const Dims& shape, const Pads& pads, PadMode mode) {
  if (shape.empty()) {
    fail("x must have rank 1 to ", max_rank, ", got rank 0");
  }
  if (pads.size() != shape.size()) {
    fail("pads must have a (before, after) pair for each of the ", shape.size(),
         " axes of x, whose shape is ", shape, "; got ", pads.size());
  }

  Dims padded = shape;
  for (int number = 0; number < shape.size(); ++number) {
    const Axis axis{.size = shape[number], .padding = pads[number], .mode = mode};
    axis.validate(number);
    padded[number] = axis.padded_size();
  }
  return padded;
}

Scalar fill_element(PadMode mode, const Scalar& value, DType dtype) {
  if (mode != PadMode::constant) {
    return Scalar::from_code(dtype, 0);
  }
  return with_context("fill value", [&] { return value.to(dtype); });
}

MergedPad::MergedPad(const TensorSpec& x, const TensorSpec& out, const Pads& pads, PadMode mode) {
  const bool has_data = element_count(x.shape) > 0;

  for (int number = 0; number < x.rank(); ++number) {
    Axis axis{.size = x.shape[number], .padding = pads[number], .mode = mode};
    const int64_t first_kept = axis.crop();

    // Strides that are never used may be anything, so they stay out of the arithmetic.
    const bool is_read = has_data && axis.size > 0;
    source_offset += is_read ? first_kept * x.strides[number] : 0;
    if (axis.size == 1 && !axis.is_padded()) {
      continue;
    }
    StridedAxis strided{axis, is_read && axis.size > 1 ? x.strides[number] : 0,
                        axis.padded_size() > 1 ? out.strides[number] : 0};

    // Every mode is symmetric, so an output that runs backwards can be written from its far end.
    if (strided.destination_stride < 0) {
      source_offset += (axis.size - 1) * strided.source_stride;
      destination_offset += (axis.padded_size() - 1) * strided.destination_stride;
      strided.axis.padding = {axis.padding.after, axis.padding.before};
      strided.source_stride = -strided.source_stride;
      strided.destination_stride = -strided.destination_stride;
    }
    axes.push_back(strided);
  }
  if (axes.empty()) {
    axes.push_back({Axis{}, 1, 1});
  }

  std::sort(axes.begin(), axes.end(), [](const StridedAxis& left, const StridedAxis& right) {
    return left.destination_stride > right.destination_stride;
  });

  int last = 0;
  for (int next = 1; next < axes.size(); ++next) {
    if (can_merge(axes[last], axes[next])) {
      axes[last] = merge(axes[last], axes[next]);
    } else {
      axes[++last] = axes[next];
    }
  }
  while (axes.size() > last + 1) {
    axes.pop_back();
  }
}

}  // namespace stridewise
