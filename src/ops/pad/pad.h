// Padding and copying for callers inside the library, who have checked their arguments.

#pragma once

#include "stridewise/pad.h"

namespace stridewise {

/// `out` has the padded shape and the type and device of `x`, and overlaps nothing.
void pad_unchecked(const MutableView& out, const View& x, const Pads& pads,
                   const PadOptions& options);

/// `out` has the shape, type and device of `x`, and overlaps nothing.
void copy_unchecked(const MutableView& out, const View& x);

}  // namespace stridewise
