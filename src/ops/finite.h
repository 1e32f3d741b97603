#pragma once

#include "stridewise/view.h"

namespace stridewise {

/// Whether floats of 16 bits or more are free of infinities and NaN.
bool all_finite(const View& floats);

}  // namespace stridewise
