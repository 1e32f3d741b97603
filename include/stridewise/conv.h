#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "stridewise/dims.h"
#include "stridewise/export.h"
#include "stridewise/padding.h"
#include "stridewise/scalar.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise {

/// Each list has one entry per spatial axis, or a single entry that stands for all of them.
struct ConvOptions {
  Dims strides = 1;

  /// `1`, `{1, 2}` per axis, or `{{0, 1}, {2, 3}}` per side. As in `pad`, a negative one crops.
  Pads pads = 0;

  /// If this is set, `pads` must be zero.
  AutoPad auto_pad = AutoPad::none;

  Dims dilations = 1;
  int64_t groups = 1;

  /// What the padding holds. No padded copy of the input is made, whatever the mode.
  PadMode pad_mode = PadMode::constant;
  Scalar pad_value = 0;

  /// Return an empty result, instead of throwing, when the kernel spans more than the padded input.
  bool allow_empty = false;
};

/// Convolves `x`, of shape `[N, C, ...]` with 1 to 3 spatial axes, with the weights `w`, of shape
/// `[M, C / groups, ...]`, and adds `bias`, of shape `[M]`. As in ONNX, the kernel is not flipped.
///
/// The result is row-major, or channels-last if `x` is. Each call packs the weights anew; `Conv`
/// does that once.
STRIDEWISE_API Tensor conv(const View& x, const View& w,
                           const std::optional<View>& bias = std::nullopt,
                           const ConvOptions& options = {});

/// The same into `out`, which has the result's shape and type and overlaps no argument.
STRIDEWISE_API void conv_into(const MutableView& out, const View& x, const View& w,
                              const std::optional<View>& bias = std::nullopt,
                              const ConvOptions& options = {});

/// A convolution with fixed weights, for inputs of any size and layout. It keeps its own copy of
/// the weights, and many threads may call it at once.
class STRIDEWISE_API Conv {
 public:
  explicit Conv(const View& w, const std::optional<View>& bias = std::nullopt,
                const ConvOptions& options = {});

  Tensor operator()(const View& x) const;
  void run_into(const MutableView& out, const View& x) const;

  /// The shape of the result for an input of this shape.
  Dims output_shape(const Dims& input_shape) const;

 private:
  class Layer;
  std::shared_ptr<Layer> layer_;
};

}  // namespace stridewise
