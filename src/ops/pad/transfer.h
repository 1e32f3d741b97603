#pragma once

#include "stridewise/view.h"

namespace stridewise {

/// Copies between the CPU and a GPU, and waits for the end. `out` has the shape and type of `x`,
/// and does not overlap itself.
void transfer(const MutableView& out, const View& x);

}  // namespace stridewise
