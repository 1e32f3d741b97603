#pragma once

#include "core/axis.h"
#include "explain/grid.h"

namespace stridewise::explain {

/// The padded input's last two axes, with the window of one output and its taps. `output` has an
/// entry for each of `axes`, and is zero where the window does not fit.
Grid draw_window(std::string title, const PerAxis<Axis>& axes, const Dims& output);

}  // namespace stridewise::explain
