#pragma once

#include <optional>

#include "stridewise/backward.h"
#include "stridewise/conv.h"
#include "stridewise/conv_transpose.h"

namespace stridewise {

/// An activation in float64.
double activate(const Activation& activation, double value);

// Tests compare every algorithm with these. They add one product at a time in float64, and return
// that: for integers, the exact sums before any requantising.

Tensor reference_conv(const View& x, const View& w, const std::optional<View>& bias = std::nullopt,
                      const ConvOptions& options = {},
                      const std::optional<View>& residual = std::nullopt);

/// It scatters each input, and so knows nothing of `x_padding`.
Tensor reference_conv_transpose(const View& x, const View& w,
                                const std::optional<View>& bias = std::nullopt,
                                const ConvTransposeOptions& options = {},
                                const std::optional<View>& residual = std::nullopt);

/// All three, of `conv`.
ConvGradients reference_conv_backward(const View& dy, const View& x, const View& w,
                                      const ConvOptions& options = {});

}  // namespace stridewise
