// Quantisers mark integer arithmetic by wrapping a float operator: DequantizeLinear on each input,
// and QuantizeLinear on the output, perhaps after an activation. Around a Conv that is
// QLinearConv, which sums exactly where the float graph rounds, so an output may differ by one
// code.

#include <cmath>

#include "core/dtype.h"
#include "graph/operators/options.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "ops/conv/arguments.h"

namespace stridewise::graph {
namespace {

// A bias must become a whole number of products' steps. That may move an output by this much of
// its own step.
constexpr double max_bias_error = 1.0 / 16;

constexpr double max_product = 255 * 255;
constexpr double max_sum = INT32_MAX;

// A QuantizeLinear or DequantizeLinear that has constant float32 scales and no blocks.
struct Codec {
  const Tensor* scales;
  const Tensor* zero_points;  // Null for zero.

  double scale(int64_t channel) const { return entry(*scales, channel); }
  double zero_point(int64_t channel) const {
    return zero_points != nullptr ? entry(*zero_points, channel) : 0;
  }

  static double entry(const Tensor& list, int64_t channel) {
    return list.reshape(-1).at(list.size() == 1 ? 0 : channel).as<double>();
  }
};

// `parameter` is the weights or bias that the node reads, which may have a scale per channel.
std::optional<Codec> codec_of(const Graph& graph, const Node& node,
                              const Tensor* parameter = nullptr) {
  const Codec codec = {graph.constant(node.input(1)), graph.constant(node.input(2))};
  const auto& options = node.options_as<ScalingAttributes>();
  if (codec.scales == nullptr || codec.scales->dtype() != DType::float32 ||
      codec.scales->rank() > 1 || options.block_size != 0 || options.quantize.precision) {
    return std::nullopt;
  }
  if (node.input(2) != no_value &&
      (codec.zero_points == nullptr || codec.zero_points->size() != codec.scales->size() ||
       codec.zero_points->rank() > 1)) {
    return std::nullopt;
  }

  const bool is_per_channel = parameter != nullptr &&
                              (options.axis == 0 || options.axis == -parameter->rank()) &&
                              codec.scales->size() == parameter->shape()[0];
  return codec.scales->size() == 1 || is_per_channel ? std::optional(codec) : std::nullopt;
}

bool has_positive_scales(const Codec& codec) {
  for (int64_t channel = 0; channel < codec.scales->size(); ++channel) {
    if (!(codec.scale(channel) > 0) || std::isinf(codec.scale(channel))) {
      return false;
    }
  }
  return true;
}

// The bias as real numbers, whether the model holds those or codes.
std::optional<std::vector<double>> real_bias(const Rewriter& rewriter, ValueId bias,
                                             int64_t count) {
  std::vector<double> reals(count);
  if (bias == no_value) {
    return reals;
  }

  const Node* decoder = rewriter.producer(bias, Op::DequantizeLinear);
  const Tensor* data = rewriter.graph().constant(decoder != nullptr ? decoder->inputs[0] : bias);
  if (data == nullptr || data->shape() != Dims{count} ||
      rewriter.graph().type(bias).dtype != DType::float32) {
    return std::nullopt;
  }
  const std::optional<Codec> codec =
      decoder != nullptr ? codec_of(rewriter.graph(), *decoder, data) : std::nullopt;
  if (decoder != nullptr && !codec) {
    return std::nullopt;
  }

  for (int64_t channel = 0; channel < count; ++channel) {
    const auto held = data->at(channel).as<double>();
    reals[channel] = codec ? (held - codec->zero_point(channel)) * codec->scale(channel) : held;
  }
  return reals;
}

// Nothing if int32 sums are too coarse for the bias, or could overflow.
std::optional<Tensor> integer_bias(const std::vector<double>& reals, const Codec& x, const Codec& w,
                                   const Codec& y, int64_t products) {
  Tensor codes = Tensor::empty(reals.size(), DType::int32);
  for (int64_t channel = 0; channel < std::ssize(reals); ++channel) {
    const double step = x.scale(0) * w.scale(channel);
    const double code = std::nearbyint(reals[channel] / step);
    const bool fits = std::abs(code) + max_product * products <= max_sum &&
                      std::abs(code * step - reals[channel]) <= max_bias_error * y.scale(0);
    if (!fits) {
      return std::nullopt;
    }
    codes.set(channel, code);
  }
  return codes;
}

// QLinearConv takes the output's type from its zero point, so it needs one.
ValueId output_zero_point(Rewriter& rewriter, const Node& encoder) {
  const DType dtype = rewriter.graph().type(encoder.outputs[0]).dtype;
  return encoder.input(2) != no_value ? encoder.inputs[2]
                                      : rewriter.add_constant(Tensor::full({}, 0, dtype));
}

bool turns_bytes_to_float32(const Graph& graph, const Node& decoder) {
  return is_quantized(graph.type(decoder.inputs[0]).dtype) &&
         graph.type(decoder.outputs[0]).dtype == DType::float32;
}

Rewritten make_integer_conv(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const Node& x_decoder = match.node("x");
  const Node& w_decoder = match.node("w");
  const Node& conv = match.node("conv");
  const Node& encoder = match.last();
  const Tensor w = match.constant("weights");
  if (!turns_bytes_to_float32(graph, x_decoder) || !turns_bytes_to_float32(graph, w_decoder) ||
      !is_quantized(graph.type(encoder.outputs[0]).dtype)) {
    return Objection{"it takes int8 or uint8 around float32"};
  }
  if (w.rank() < 3 || w.size() == 0) {
    return Objection{"the weights are empty or have too few axes"};
  }
  const std::optional<Activation> activation = activation_in(graph, match);
  if (!activation) {
    return Objection{unfit_activation};
  }

  const std::optional<Codec> x_codec = codec_of(graph, x_decoder);
  const std::optional<Codec> w_codec = codec_of(graph, w_decoder, &w);
  const std::optional<Codec> y_codec = codec_of(graph, encoder);
  for (const std::optional<Codec>& codec : {x_codec, w_codec, y_codec}) {
    if (!codec || !has_positive_scales(*codec)) {
      return Objection{"it takes a constant positive scale for each tensor, or each filter"};
    }
  }

  const int64_t filters = w.shape()[0];
  const auto reals = real_bias(rewriter, input_of(conv, Role::bias), filters);
  if (!reals) {
    return Objection{"the bias is not a constant list"};
  }
  const std::optional<Tensor> bias =
      integer_bias(*reals, *x_codec, *w_codec, *y_codec, w.size() / filters);
  if (!bias) {
    return Objection{"int32 sums would be too coarse for the bias, or could overflow"};
  }

  Node integer_conv = conv;
  integer_conv.op = Op::QLinearConv;
  integer_conv.inputs = {x_decoder.inputs[0],         x_decoder.inputs[1],
                         x_decoder.input(2),          w_decoder.inputs[0],
                         w_decoder.inputs[1],         w_decoder.input(2),
                         encoder.inputs[1],           output_zero_point(rewriter, encoder),
                         rewriter.add_constant(*bias)};

  const std::string label = match.has("activation")
                                ? joined_labels(integer_conv, match.node("activation"))
                                : std::string(label_of(integer_conv));
  return fused_node(integer_conv, match, label, [&](Fusion& fusion) {
    fusion.activation = *activation;
    if (const Node* decoder = rewriter.producer(input_of(conv, Role::bias), Op::DequantizeLinear)) {
      fusion.parts.insert(fusion.parts.begin(), *decoder);
    }
  });
}

}  // namespace

void fuse_quantized(Graph& graph) {
  using namespace patterns;
  const Pattern conv =
      node({Op::Conv}, {node({Op::DequantizeLinear}).as("x").shared(),
                        node({Op::DequantizeLinear}, {constant("weights")}).as("w").shared()})
          .as("conv");
  const Pattern group = node({Op::QuantizeLinear}, {either({conv, activation(conv)})});
  Rewriter::apply(graph, {{"integer convolution", group, make_integer_conv}});
}

}  // namespace stridewise::graph
