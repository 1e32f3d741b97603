// The options that passes read too. Other operators keep theirs to themselves, or use the struct
// that their plan takes: `Unary` for activations and `MatMulOptions` for products.

#pragma once

#include <optional>

#include "graph/ir/attributes.h"
#include "ops/conv/geometry.h"
#include "ops/elementwise/quantize.h"
#include "stridewise/padding.h"

namespace stridewise::graph {

/// For every kind of convolution. How long each list must be depends on the weights.
struct ConvAttributes {
  std::optional<Integers> kernel_shape;
  std::optional<Integers> strides;
  std::optional<Integers> dilations;
  std::optional<Integers> pads;
  AutoPad auto_pad;
  int64_t groups;

  // For a transposed one.
  std::optional<Integers> output_padding{};
  std::optional<Integers> output_shape{};

  /// For an integer one: `Quantization::x_padding`.
  std::optional<int32_t> padding_value{};

  CausalAxes causal{};  ///< The spatial axes that an earlier node has padded causally.
};

struct BatchNormalizationAttributes {
  float epsilon;
  int64_t axis = 1;  ///< Of the channels. It differs only once a Transpose has moved past.
};

/// For QuantizeLinear, DequantizeLinear and AffineQuantize.
struct ScalingAttributes {
  int64_t axis;
  int64_t block_size;
  std::optional<DType> output_dtype;
  QuantizeOptions quantize{};
  AffineOptions affine{};
};

struct CastAttributes {
  std::optional<DType> to;  ///< CastLike has none.
  Narrowing narrowing;
};

struct PadAttributes {
  PadMode mode;
};

struct TransposeAttributes {
  std::optional<Dims> order;  ///< By default the axes are reversed.
};

}  // namespace stridewise::graph
