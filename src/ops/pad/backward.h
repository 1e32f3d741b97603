// The gradient of padding, and the checks that every gradient makes of `dy`.

#pragma once

#include <string_view>

#include "stridewise/pad.h"

namespace stridewise {

/// Throws unless the argument called `name` is on the CPU and has a floating-point type of 16 bits
/// or more.
void check_gradient_type(const View& view, std::string_view name);

void check_gradient_shape(const View& dy, const Dims& result_shape);

/// Gives each element of `dx` the sum of `dy` over the positions that copied it. The two may have
/// different floating-point types.
void fold_padding(const MutableView& dx, const View& dy, const Pads& pads, PadMode mode);

}  // namespace stridewise
