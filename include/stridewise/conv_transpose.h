#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "stridewise/activation.h"
#include "stridewise/conv.h"
#include "stridewise/dims.h"
#include "stridewise/export.h"
#include "stridewise/padding.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise {

/// Each list has one entry per spatial axis, or a single entry that stands for all of them.
struct ConvTransposeOptions {
  Dims strides = 1;

  /// How much to cut from each end of the output. A negative pad grows it.
  Pads pads = 0;

  /// "Same" gives `size * stride` outputs. If this is set, `pads` must be zero.
  AutoPad auto_pad = AutoPad::none;

  Dims dilations = 1;
  int64_t groups = 1;

  /// Further outputs at the end of each axis.
  Dims output_padding = 0;

  // These three are as in `ConvOptions`.
  Activation activation = {};
  Quantization quantization = {};
  bool strict = false;
  DType precision = DType::float32;
};

/// The transpose of `conv`: input `i` and tap `t` add to output `i * stride + t * dilation -
/// before`. `x` has shape `[N, C, ...]` and `w` has shape `[C, M / groups, ...]`. Types, `bias`,
/// `residual` and the result's layout are as for `conv`.
STRIDEWISE_API Tensor conv_transpose(const View& x, const View& w,
                                     const std::optional<View>& bias = std::nullopt,
                                     const ConvTransposeOptions& options = {},
                                     const std::optional<View>& residual = std::nullopt);

/// The same into `out`, which has the result's shape and type and overlaps no argument.
STRIDEWISE_API void conv_transpose_into(const MutableView& out, const View& x, const View& w,
                                        const std::optional<View>& bias = std::nullopt,
                                        const ConvTransposeOptions& options = {},
                                        const std::optional<View>& residual = std::nullopt);

/// What `Conv` is to `conv`.
class STRIDEWISE_API ConvTranspose {
 public:
  explicit ConvTranspose(const View& w, const std::optional<View>& bias = std::nullopt,
                         const ConvTransposeOptions& options = {});

  Tensor operator()(const View& x, const std::optional<View>& residual = std::nullopt) const;
  void run_into(const MutableView& out, const View& x,
                const std::optional<View>& residual = std::nullopt) const;

  Dims output_shape(const Dims& input_shape) const;

 private:
  std::shared_ptr<const class Convolution> layer_;
};

}  // namespace stridewise
