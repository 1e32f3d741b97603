#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "stridewise/activation.h"
#include "stridewise/dims.h"
#include "stridewise/export.h"
#include "stridewise/padding.h"
#include "stridewise/scalar.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise {

/// What int8 and uint8 elements stand for: `scale * (element - zero_point)`. Each list has one
/// entry per output channel, or a single one for all, or none for a zero point of 0 and a scale
/// of 1.
struct Quantization {
  int32_t x_zero_point = 0;
  std::vector<int32_t> w_zero_points = {};
  float x_scale = 1;
  std::vector<float> w_scales = {};

  /// With this the output has the type `y_dtype`, rounded half to even. Without, it is int32 sums.
  std::optional<float> y_scale = std::nullopt;
  int32_t y_zero_point = 0;
  DType y_dtype = DType::uint8;

  /// What the padding holds in place of `x_zero_point`, and so do the gaps that a transposed
  /// convolution's strides leave between its inputs. It is multiplied like any element of `x`.
  std::optional<int32_t> x_padding = std::nullopt;

  /// Of a requantised layer's residual, which is int8 or uint8.
  float residual_scale = 1;
  int32_t residual_zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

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

  /// Applied last. For a requantised output it works in real units, and int32 sums take none.
  Activation activation = {};

  /// For int8 and uint8 tensors, whose bias is int32 and whose `pad_value` must be 0.
  Quantization quantization = {};

  /// Multiply inputs by weights as they are. Without this a layer may be computed through a
  /// transform, which is faster and rounds more: see "Accuracy" in the manual.
  bool strict = false;

  /// With bfloat16, a float32 layer may round its input and weights to that type, where the
  /// processor is then faster. Sums and results stay float32.
  DType precision = DType::float32;
};

/// Convolves `x`, of shape `[N, C, ...]` with 1 to 3 spatial axes, with the weights `w`, of shape
/// `[M, C / groups, ...]`, and adds `bias`, of shape `[M]`. As in ONNX, the kernel is not flipped.
///
/// All have one floating-point type of 16 bits or more, or `x` and `w` are each int8 or uint8.
/// Unless the result is int32 it may have `residual`, of its shape, added before the activation.
/// That has the result's type, or either 8-bit type if the result is requantised.
///
/// The result is row-major, or channels-last if `x` is. Each call packs the weights anew; `Conv`
/// does that once.
STRIDEWISE_API Tensor conv(const View& x, const View& w,
                           const std::optional<View>& bias = std::nullopt,
                           const ConvOptions& options = {},
                           const std::optional<View>& residual = std::nullopt);

/// The same into `out`, which has the result's shape and type and overlaps no argument.
STRIDEWISE_API void conv_into(const MutableView& out, const View& x, const View& w,
                              const std::optional<View>& bias = std::nullopt,
                              const ConvOptions& options = {},
                              const std::optional<View>& residual = std::nullopt);

/// A convolution with fixed weights, for inputs of any size and layout. It keeps its own copy of
/// the weights, and many threads may call it at once.
class STRIDEWISE_API Conv {
 public:
  explicit Conv(const View& w, const std::optional<View>& bias = std::nullopt,
                const ConvOptions& options = {});

  Tensor operator()(const View& x, const std::optional<View>& residual = std::nullopt) const;
  void run_into(const MutableView& out, const View& x,
                const std::optional<View>& residual = std::nullopt) const;

  /// The shape of the result for an input of this shape.
  Dims output_shape(const Dims& input_shape) const;

 private:
  std::shared_ptr<const class Convolution> layer_;
};

}  // namespace stridewise
