// The options that passes read too. Other operators keep theirs to themselves, or use the struct
// that their plan takes: `Unary` for activations and `MatMulOptions` for products.

#pragma once

#include <optional>

#include "graph/ir/attributes.h"
#include "graph/ir/graph.h"
#include "ops/conv/geometry.h"
#include "ops/elementwise/byte_map.h"
#include "ops/elementwise/formula.h"
#include "ops/elementwise/quantize.h"
#include "ops/reduce/reduce.h"
#include "ops/resample/maxima.h"
#include "ops/resample/pool.h"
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

  CausalAxes causal{};        ///< The spatial axes that an earlier node has padded causally.
  bool is_rectified = false;  ///< Whether the input comes from a ReLU.
};

/// Whether a Conv with these weights gives each pixel from that pixel alone.
bool is_pointwise(const ConvAttributes& given, const TensorType& w);

/// For MaxPool and AveragePool.
struct PoolAttributes {
  PoolOptions window;
  Numbering numbering = Numbering::row_major;
};

struct BatchNormalizationAttributes {
  float epsilon;
  int64_t axis = 1;  ///< Of the channels. Only passes change it.
};

/// For QuantizeLinear, DequantizeLinear and AffineQuantize.
struct ScalingAttributes {
  int64_t axis;
  int64_t block_size;
  std::optional<DType> output_dtype;
  QuantizeOptions quantize{};
  AffineOptions affine{};
};

/// That of a QuantizeLinear or DequantizeLinear between float32 and bytes, if it has one constant
/// and moderate scale.
std::optional<kernels::ByteCodec> tensor_codec(const Graph& graph, const Node& node);

/// For Lookup, QLinearAdd and QLinearMul.
struct ByteMapAttributes {
  std::shared_ptr<const ByteMap> map;
  DType dtype;
};

struct FormulaAttributes {
  std::shared_ptr<const Formula> formula;
  DType dtype;
};

/// For QLinearGlobalAveragePool, which gives float32.
struct QuantizedMeanAttributes {
  kernels::ByteCodec codec;
};

struct FusedAttentionAttributes {
  /// The inputs that hold a factor of the queries and one of the keys. Those may follow from
  /// shapes.
  static constexpr int scale_ports[] = {4, 5};

  double scale;
  bool puts_heads_last;  ///< As a Transpose to `[batch, tokens, heads, size]` would.
};

struct LayerNormalizationAttributes {
  int64_t axis;
  float epsilon;
  DType statistics_dtype = DType::float32;
  std::optional<Dims> axes{};  ///< In place of those from `axis` on, where it was spelt out.
};

struct ReduceAttributes {
  AxisSet axes_among(const Dims& named, int rank) const {
    return named.empty() && takes_all_by_default ? AxisSet::from(0) : AxisSet(named, rank);
  }

  Reduction reduction;
  bool keeps_axes;
  bool takes_all_by_default;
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
