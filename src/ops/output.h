// The rules that every operator's output follows.

#pragma once

#include <string_view>

#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise {

/// A new output on the device of `input`: row-major, or channels-last if `input` is.
Tensor new_output(const Dims& shape, DType dtype, const View& input);

/// Throws unless `out` has this shape and type and does not overlap itself.
void check_output(const View& out, const Dims& shape, DType dtype);

/// Throws if `out` shares memory with the argument called `name`.
void check_apart(const View& out, const View& argument, std::string_view name);

}  // namespace stridewise
