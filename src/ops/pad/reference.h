#pragma once

#include "stridewise/pad.h"

namespace stridewise {

/// Pads one element at a time. Tests compare the engine with this.
Tensor reference_pad(const View& x, const Pads& pads, const PadOptions& options = {});

}  // namespace stridewise
