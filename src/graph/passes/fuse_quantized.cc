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
#include "ops/matmul/plan.h"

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

// `parameter` is the weights or bias that the node reads, which may have a scale for each index
// along its channel axis.
std::optional<Codec> codec_of(const Graph& graph, const Node& node,
                              const Tensor* parameter = nullptr, int channel_axis = 0) {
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

  const bool is_per_channel =
      parameter != nullptr &&
      (options.axis == channel_axis || options.axis == channel_axis - parameter->rank()) &&
      codec.scales->size() == parameter->shape()[channel_axis];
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

// Nothing if int32 is too coarse or too narrow for the bias. A quantiser gives a nearly dead filter
// so small a scale that its bias only just fits, and the layer then adds that outside its sums.
std::optional<Tensor> integer_bias(const std::vector<double>& reals, const Codec& x, const Codec& w,
                                   const Codec& y) {
  Tensor codes = Tensor::empty(reals.size(), DType::int32);
  for (int64_t channel = 0; channel < std::ssize(reals); ++channel) {
    const double step = x.scale(0) * w.scale(channel);
    const double code = std::clamp(std::nearbyint(reals[channel] / step), -max_sum, max_sum);
    if (!(std::abs(code * step - reals[channel]) <= max_bias_error * y.scale(0))) {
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

void keep_bias_decoder(const Rewriter& rewriter, const Node& layer, Fusion& fusion) {
  if (const Node* decoder = rewriter.producer(input_of(layer, Role::bias), Op::DequantizeLinear)) {
    fusion.parts.insert(fusion.parts.begin(), *decoder);
  }
}

Rewritten make_integer_conv(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const Node& x_decoder = match.node("x");
  const Node& w_decoder = match.node("w");
  const Node& conv = match.node("conv");
  const Node& encoder = match.last();
  const Tensor& w = match.constant("weights");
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
  const std::optional<Tensor> bias = integer_bias(*reals, *x_codec, *w_codec, *y_codec);
  const int64_t depth = w.size() / filters;
  if (!bias || max_product * depth > max_sum) {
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
    keep_bias_decoder(rewriter, conv, fusion);
  });
}

Tensor list_of_floats(const std::vector<double>& reals) {
  Tensor list = Tensor::empty(reals.size());
  std::ranges::transform(reals, static_cast<float*>(list.data()),
                         [](double real) { return static_cast<float>(real); });
  return list;
}

// Its results are float32, so whatever follows is free to quantise them or not.
Rewritten make_integer_product(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const Node& x_decoder = match.node("x");
  const Node& w_decoder = match.node("w");
  const Node& product = match.last();
  const Tensor& w = match.constant("weights");
  const auto& options = product.options_as<MatMulOptions>();
  if (!turns_bytes_to_float32(graph, x_decoder) || !turns_bytes_to_float32(graph, w_decoder)) {
    return Objection{"it takes int8 or uint8 around float32"};
  }
  if (w.rank() != 2 || options.alpha != 1 || options.beta != 1) {
    return Objection{"it takes a matrix of weights, and no alpha or beta"};
  }

  const int column_axis = options.transpose_b ? 0 : 1;
  const int64_t columns = w.shape()[column_axis];
  const std::optional<Codec> x_codec = codec_of(graph, x_decoder);
  const std::optional<Codec> w_codec = codec_of(graph, w_decoder, &w, column_axis);
  if (!x_codec || !w_codec || !has_positive_scales(*x_codec) || !has_positive_scales(*w_codec)) {
    return Objection{"it takes a constant positive scale for each tensor, or each column"};
  }
  if (max_product * w.shape()[1 - column_axis] > max_sum) {
    return Objection{"int32 sums could overflow"};
  }
  const auto bias = real_bias(rewriter, input_of(product, Role::bias), columns);
  if (!bias) {
    return Objection{"the bias is not a constant list"};
  }

  std::vector<double> scales(columns);
  for (int64_t column = 0; column < columns; ++column) {
    scales[column] = x_codec->scale(0) * w_codec->scale(column);
  }
  Node integer_product = product;
  integer_product.op = Op::MatMulInteger;
  integer_product.inputs = {x_decoder.inputs[0], w_decoder.inputs[0], x_decoder.input(2),
                            w_decoder.input(2)};
  set_input(integer_product, Role::scale, rewriter.add_constant(list_of_floats(scales)));
  if (input_of(product, Role::bias) != no_value) {
    set_input(integer_product, Role::bias, rewriter.add_constant(list_of_floats(*bias)));
  }
  return fused_node(integer_product, match, std::string(label_of(integer_product)),
                    [&](Fusion& fusion) { keep_bias_decoder(rewriter, product, fusion); });
}

bool is_about_integers(const Declined& declined) {
  return declined.fusion == fusion_names::integer_layer;
}

// A layer with quantised weights that is still in floats says why. An objection to a convolution
// lies with the QuantizeLinear that ended the match, and moves back from there.
void note_float_layers(Graph& graph) {
  std::vector<Node*> producers(graph.values.size());
  const auto source_of = [&](const Node* node) {
    return node != nullptr && node->input(0) != no_value ? producers[node->input(0)] : nullptr;
  };

  for (Node& node : graph.nodes) {
    const auto objection = std::ranges::find_if(node.declined, is_about_integers);
    const ValueId weights = input_of(node, Role::weights);
    const Node* decoder = weights != no_value ? producers[weights] : nullptr;
    if (objection != node.declined.end() && node.op == Op::QuantizeLinear) {
      Node* const source = source_of(&node);
      (source->op == Op::Conv ? source : source_of(source))->declined.back() = *objection;
      node.declined.erase(objection);
    } else if (objection == node.declined.end() && decoder != nullptr &&
               decoder->op == Op::DequantizeLinear) {
      node.declined.push_back({fusion_names::integer_layer,
                               "it takes a product, or a Conv before a QuantizeLinear, of "
                               "dequantised data and constant weights"});
    }
    if (node.outputs[0] != no_value) {
      producers[node.outputs[0]] = &node;
    }
  }
}

}  // namespace

void fuse_quantized(Graph& graph) {
  using namespace patterns;
  const std::vector<Pattern> operands = {
      node({Op::DequantizeLinear}).as("x").shared(),
      node({Op::DequantizeLinear}, {constant("weights")}).as("w").shared()};
  const Pattern conv = node({Op::Conv}, operands).as("conv");
  const Pattern group = node({Op::QuantizeLinear}, {either({conv, activation(conv)})});
  Rewriter::apply(graph, {{fusion_names::integer_layer, group, make_integer_conv},
                          {fusion_names::integer_layer, node({Op::MatMul, Op::Gemm}, operands),
                           make_integer_product}});
  note_float_layers(graph);
}

}  // namespace stridewise::graph
