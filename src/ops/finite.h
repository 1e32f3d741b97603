#pragma once

#include "stridewise/view.h"

namespace stridewise {

/// Whether floats of 16 bits or more, which lie without gaps, are free of infinities and NaN.
bool all_finite(const View& dense);

}  // namespace stridewise
