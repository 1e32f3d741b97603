// What a pad means, apart from how it is carried out.

#pragma once

#include <cstdint>

#include "core/axis.h"
#include "ops/tensor_spec.h"
#include "stridewise/pad.h"

namespace stridewise {

/// Checks `pads` against `shape`, and returns the output's shape.
Dims padded_shape(const Dims& shape, const Pads& pads, PadMode mode);

/// The fill as an element of `dtype`. It is zero bits in the modes that ignore it.
Scalar fill_element(PadMode mode, const Scalar& value, DType dtype);

struct StridedAxis {
  Axis axis;
  int64_t source_stride = 0;
  int64_t destination_stride = 0;
};

/// A pad with a non-empty output, restated on as few axes as can be. Nothing is cropped, and the
/// destination's strides are positive and descend. Everything counts elements.
struct MergedPad {
  MergedPad(const TensorSpec& x, const TensorSpec& out, const Pads& pads, PadMode mode);

  PerAxis<StridedAxis> axes;  ///< At least one.
  int64_t source_offset = 0;
  int64_t destination_offset = 0;
};

}  // namespace stridewise
