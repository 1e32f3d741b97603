// The one type in which `stridewise conv` computes files of any types.

#pragma once

#include <optional>

#include "stridewise/scalar.h"
#include "stridewise/view.h"

namespace stridewise::cli {

/// Throws if even float64 would round integers.
DType conv_type(const View& x, const View& w, const std::optional<View>& bias,
                const Scalar& pad_value);

}  // namespace stridewise::cli
