#pragma once

#include "stridewise/tensor.h"

namespace stridewise {

/// The indices of the elements that are not zero, in row-major order, as int64 `[rank, count]`. NaN
/// counts, and -0 does not.
Tensor find_nonzero(const View& x);

}  // namespace stridewise
