// The gradients of padding and convolution. `dy` is the gradient of a loss with respect to the
// result of the forward call, and has that result's shape and type.

#pragma once

#include <optional>

#include "stridewise/conv.h"
#include "stridewise/conv_transpose.h"
#include "stridewise/export.h"
#include "stridewise/padding.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise {

struct WantedGradients {
  bool dx = true;
  bool dw = true;
  bool db = true;
};

/// Those that were wanted. `dx` and `dw` are row-major, or channels-last if `x` or `w` is.
struct ConvGradients {
  std::optional<Tensor> dx;
  std::optional<Tensor> dw;
  std::optional<Tensor> db;
};

/// Where to write those that are wanted. Each has its operand's shape and type, and overlaps
/// nothing.
struct GradientViews {
  std::optional<MutableView> dx = std::nullopt;
  std::optional<MutableView> dw = std::nullopt;
  std::optional<MutableView> db = std::nullopt;
};

/// The gradients of the input, weights and bias of `conv(x, w, bias, options)`. The type is a
/// floating-point one, and sums are float32 at least. `options` has no activation: take `dy`
/// through `activation_backward` first.
STRIDEWISE_API ConvGradients conv_backward(const View& dy, const View& x, const View& w,
                                           const ConvOptions& options = {},
                                           WantedGradients wanted = {});

STRIDEWISE_API void conv_backward_into(const GradientViews& out, const View& dy, const View& x,
                                       const View& w, const ConvOptions& options = {});

/// The same for `conv_transpose(x, w, bias, options)`.
STRIDEWISE_API ConvGradients conv_transpose_backward(const View& dy, const View& x, const View& w,
                                                     const ConvTransposeOptions& options = {},
                                                     WantedGradients wanted = {});

STRIDEWISE_API void conv_transpose_backward_into(const GradientViews& out, const View& dy,
                                                 const View& x, const View& w,
                                                 const ConvTransposeOptions& options = {});

/// A layer's activation by itself. To train, convolve without it and keep the result, which its
/// gradient needs.
STRIDEWISE_API Tensor activate(const View& x, const Activation& activation);

/// `dy * f'(x)`. At a corner of a clip the derivative is 0, and at that of a leaky ReLU its slope.
STRIDEWISE_API Tensor activation_backward(const View& dy, const View& x,
                                          const Activation& activation);

/// `ddx * dy * f''(x)`, which is the gradient of that with respect to `x`.
STRIDEWISE_API Tensor activation_double_backward(const View& ddx, const View& dy, const View& x,
                                                 const Activation& activation);

/// The gradient of the input of `pad(x, pads, {mode})`. Each element gets the sum of `dy` over its
/// copies, and one that was cropped gets zero. It is row-major, or channels-last if `dy` is.
STRIDEWISE_API Tensor pad_backward(const View& dy, const Dims& x_shape, const Pads& pads,
                                   PadMode mode = PadMode::constant);

}  // namespace stridewise
