#pragma once

#include "stridewise/export.h"
#include "stridewise/padding.h"
#include "stridewise/scalar.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise {

struct PadOptions {
  PadMode mode = PadMode::constant;

  /// The fill of constant mode, converted once as by `Scalar::to`. The other modes ignore it.
  Scalar value = 0;
};

/// Pads or crops each axis of `x`: `pad(x, {{0, 0}, {2, 2}}, {.mode = PadMode::reflect})`.
///
/// Modes other than constant crop first and then pad from what is left. The result is row-major,
/// or channels-last if `x` is, and on the same device.
STRIDEWISE_API Tensor pad(const View& x, const Pads& pads, const PadOptions& options = {});

/// The same into `out`, which has the result's shape, type and device and overlaps neither itself
/// nor `x`.
STRIDEWISE_API void pad_into(const MutableView& out, const View& x, const Pads& pads,
                             const PadOptions& options = {});

struct PaddedLayout {
  Dims shape;
  Dims strides;
};

/// How the result of `pad` would lie, for a caller who allocates `out`.
STRIDEWISE_API PaddedLayout padded_layout(const View& x, const Pads& pads, PadMode mode);

}  // namespace stridewise
