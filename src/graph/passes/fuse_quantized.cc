// Quantisers mark integer arithmetic by wrapping a float operator: DequantizeLinear on each input,
// and QuantizeLinear on the output, perhaps after a Relu or Clip. Around a Conv that is
// QLinearConv, which sums exactly where the float graph rounds, so an output may differ by one
// code.

#include <cmath>

#include "graph/passes/activation_patterns.h"
#include "graph/passes/passes.h"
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
std::optional<Codec> codec_of(const Rewriter& rewriter, const Node& node,
                              const Tensor* parameter = nullptr) {
  const Codec codec = {rewriter.constant(input_of(node, 1)), rewriter.constant(input_of(node, 2))};
  const Attributes& attributes = node.attributes;
  if (codec.scales == nullptr || codec.scales->dtype() != DType::float32 ||
      codec.scales->rank() > 1 || attributes.get<int64_t>("block_size", 0) != 0 ||
      attributes.has("precision") ||
      (node.type == "DequantizeLinear" &&
       attributes.get<DType>("output_dtype", DType::float32) != DType::float32)) {
    return std::nullopt;
  }
  if (input_of(node, 2) != no_value &&
      (codec.zero_points == nullptr || codec.zero_points->size() != codec.scales->size())) {
    return std::nullopt;
  }

  const auto axis = attributes.get<int64_t>("axis", 1);
  const bool is_per_channel = parameter != nullptr && (axis == 0 || axis == -parameter->rank()) &&
                              codec.scales->size() == parameter->shape()[0];
  return codec.scales->size() == 1 || is_per_channel ? std::optional(codec) : std::nullopt;
}

// The bias as real numbers, whether the model holds those or codes.
std::optional<std::vector<double>> real_bias(const Rewriter& rewriter, ValueId bias,
                                             int64_t count) {
  std::vector<double> reals(count);
  if (bias == no_value) {
    return reals;
  }

  const Node* decoder = rewriter.producer(bias, "DequantizeLinear");
  const Tensor* data = rewriter.constant(decoder != nullptr ? input_of(*decoder, 0) : bias);
  if (data == nullptr || data->shape() != Dims{count} ||
      (decoder == nullptr && data->dtype() != DType::float32)) {
    return std::nullopt;
  }
  const std::optional<Codec> codec =
      decoder != nullptr ? codec_of(rewriter, *decoder, data) : std::nullopt;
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
  const DType dtype = encoder.attributes.get<DType>("output_dtype", DType::uint8);
  return input_of(encoder, 2) != no_value ? encoder.inputs[2]
                                          : rewriter.add_constant(Tensor::full({}, 0, dtype));
}

std::optional<ActivationPattern> clip_before(const Rewriter& rewriter, ValueId value) {
  for (const std::string_view type : {"Relu", "Clip"}) {
    if (const Node* node = rewriter.private_producer(value, type)) {
      return match_activation(rewriter, *node);
    }
  }
  return std::nullopt;
}

std::optional<Node> fuse_group(Rewriter& rewriter, const Node& encoder) {
  if (encoder.type != "QuantizeLinear") {
    return std::nullopt;
  }

  const std::optional<ActivationPattern> clip = clip_before(rewriter, input_of(encoder, 0));
  const Node* conv = rewriter.layer_before(clip ? clip->x : input_of(encoder, 0));
  if (conv == nullptr || conv->type != "Conv" || (clip && !clip->suits(DType::float32, 1))) {
    return std::nullopt;
  }

  const Node* x_decoder = rewriter.producer(conv->inputs[0], "DequantizeLinear");
  const Node* w_decoder = rewriter.producer(conv->inputs[1], "DequantizeLinear");
  const Tensor* w = w_decoder != nullptr ? rewriter.constant(input_of(*w_decoder, 0)) : nullptr;
  if (x_decoder == nullptr || w == nullptr || w->rank() < 3 || w->size() == 0 ||
      !is_quantized(w->dtype())) {
    return std::nullopt;
  }

  const int64_t filters = w->shape()[0];
  const std::optional<Codec> x_codec = codec_of(rewriter, *x_decoder);
  const std::optional<Codec> w_codec = codec_of(rewriter, *w_decoder, w);
  const std::optional<Codec> y_codec = codec_of(rewriter, encoder);
  const auto reals = real_bias(rewriter, input_of(*conv, 2), filters);
  const std::optional<Tensor> bias =
      x_codec && w_codec && y_codec && reals
          ? integer_bias(*reals, *x_codec, *w_codec, *y_codec, w->size() / filters)
          : std::nullopt;
  if (!bias) {
    return std::nullopt;
  }

  std::vector<Node> parts = {*x_decoder, *w_decoder};
  if (const Node* bias_decoder = rewriter.producer(input_of(*conv, 2))) {
    parts.push_back(*bias_decoder);
  }
  parts.push_back(*conv);

  Fusion fusion;
  if (clip) {
    parts.push_back(clip->nodes[0]);
    fusion.activation = clip->activation;
  }
  parts.push_back(encoder);
  fusion.types = clip ? "QLinearConv+" + clip->name : "QLinearConv";

  Node integer_conv = *conv;
  integer_conv.type = "QLinearConv";
  integer_conv.inputs = {x_decoder->inputs[0],        x_decoder->inputs[1],
                         input_of(*x_decoder, 2),     w_decoder->inputs[0],
                         w_decoder->inputs[1],        input_of(*w_decoder, 2),
                         encoder.inputs[1],           output_zero_point(rewriter, encoder),
                         rewriter.add_constant(*bias)};
  return fused_node(integer_conv, std::move(fusion), std::move(parts));
}

}  // namespace

void fuse_quantized(Graph& graph) {
  Rewriter::apply(graph, fuse_group);
}

}  // namespace stridewise::graph
