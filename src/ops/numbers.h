// Elements of any type that is not packed as doubles, for the plain loops that serve rare types.

#pragma once

#include <cstddef>

#include "stridewise/scalar.h"

namespace stridewise {

/// Never throws: an integer type rounds to even and saturates, and turns NaN into 0.
Scalar nearest_element(DType dtype, double value);

double load_number(DType dtype, const std::byte* element);

/// Stores the nearest element.
void store_number(DType dtype, std::byte* element, double value);

}  // namespace stridewise
