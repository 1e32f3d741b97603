#pragma once

#include <optional>

#include "stridewise/conv.h"

namespace stridewise {

/// Convolves one product at a time in float64, and returns that. Tests compare every algorithm with
/// this.
Tensor reference_conv(const View& x, const View& w, const std::optional<View>& bias = std::nullopt,
                      const ConvOptions& options = {});

}  // namespace stridewise
