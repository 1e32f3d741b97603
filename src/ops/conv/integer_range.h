// Tells whether a floating-point type can convolve some integers exactly.

#pragma once

#include <optional>

#include "stridewise/scalar.h"
#include "stridewise/view.h"

namespace stridewise {

/// The largest integer that must come through unchanged: an operand's, or a sum of their products.
/// It is 0 if no operand has an integer type.
double largest_conv_integer(const View& x, const View& w, const std::optional<View>& bias,
                            const Scalar& pad_value);

}  // namespace stridewise
