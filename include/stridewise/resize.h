#pragma once

#include "stridewise/dims.h"
#include "stridewise/export.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise {

/// Stretches the last axes of `x` to `sizes`, and keeps its type.
///
/// The filter is linear, and widens when shrinking so that every element counts. That is what
/// Pillow and torchvision do, and so what most networks were trained on.
STRIDEWISE_API Tensor resize(const View& x, const Dims& sizes);

}  // namespace stridewise
