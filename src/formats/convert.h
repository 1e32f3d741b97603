#pragma once

#include "stridewise/dtype.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise::formats {

/// A row-major copy of any view as float32, float64, uint8 or uint16. Values round to nearest. The
/// two integer types are for pixels: they clamp to their range and turn NaN into 0.
Tensor convert(const View& view, DType dtype);

}  // namespace stridewise::formats
