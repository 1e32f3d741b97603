// Between a quantised network's convolutions, codes are decoded for one operator and encoded again.
// For the commonest two, this spares writing out the floats. No result changes.

#include "graph/passes/activation_patterns.h"
#include "graph/passes/passes.h"
#include "ops/conv/arguments.h"

namespace stridewise::graph {
namespace {

// Within these, decoding neither overflows nor loses a code.
constexpr float least_scale = 1e-30F;
constexpr float most_scale = 1e30F;

struct TensorCodec {
  float scale;
  int32_t zero_point;
  DType dtype;

  bool operator==(const TensorCodec&) const = default;
};

// For a QuantizeLinear or DequantizeLinear between float32 and bytes, with one constant scale.
std::optional<TensorCodec> tensor_codec(const Rewriter& rewriter, const Node* node) {
  if (node == nullptr || node->inputs.size() != 3 || node->inputs[0] == no_value ||
      node->attributes.get<int64_t>("block_size", 0) != 0 || node->attributes.has("precision") ||
      node->attributes.has("output_dtype")) {
    return std::nullopt;
  }

  const std::optional<Scalar> scale = rewriter.scalar(node->inputs[1]);
  const std::optional<Scalar> zero_point = rewriter.scalar(node->inputs[2]);
  if (!scale || !zero_point || scale->dtype() != DType::float32 ||
      !is_quantized(zero_point->dtype())) {
    return std::nullopt;
  }
  const TensorCodec codec = {scale->as<float>(), zero_point->as<int32_t>(), zero_point->dtype()};
  return codec.scale >= least_scale && codec.scale <= most_scale ? std::optional(codec)
                                                                 : std::nullopt;
}

// The QuantizeLinear that made these codes, even if it has since been fused.
const Node* encoder_of(const Rewriter& rewriter, ValueId codes) {
  const Node* node = rewriter.producer(codes);
  if (node != nullptr && node->fusion && !node->fusion->parts.empty()) {
    node = &node->fusion->parts.back();
  }
  return node != nullptr && node->type == "QuantizeLinear" ? node : nullptr;
}

// Decoding keeps the codes' order, so the largest code is that of the largest value. The first
// encoder vouches for the codes' type, which no decoder will check any more.
std::optional<Node> pool_codes(const Rewriter& rewriter, const Node& encoder) {
  const Node* pool = rewriter.private_producer(encoder.inputs[0], "MaxPool");
  if (pool == nullptr || pool->inputs.size() != 1) {
    return std::nullopt;
  }

  const Node* decoder = rewriter.producer(pool->inputs[0], "DequantizeLinear");
  const std::optional<TensorCodec> codec = tensor_codec(rewriter, &encoder);
  if (tensor_codec(rewriter, decoder) != codec ||
      tensor_codec(rewriter, encoder_of(rewriter, decoder->inputs[0])) != codec) {
    return std::nullopt;
  }

  Node pool_of_codes = *pool;
  pool_of_codes.inputs = {decoder->inputs[0]};
  Fusion fusion;
  fusion.types = pool->type;
  return fused_node(pool_of_codes, std::move(fusion), {*decoder, *pool, encoder});
}

std::optional<Node> add_codes(const Rewriter& rewriter, const Node& encoder) {
  const Node* last = rewriter.producer(encoder.inputs[0]);
  const std::optional<ActivationPattern> clip =
      last != nullptr && rewriter.private_producer(encoder.inputs[0], last->type) != nullptr
          ? match_activation(rewriter, *last)
          : std::nullopt;
  if (clip &&
      (clip->activation.kind != Activation::Kind::clip || !clip->suits(DType::float32, 0))) {
    return std::nullopt;
  }
  const Node* add = rewriter.private_producer(clip ? clip->x : encoder.inputs[0], "Add");
  if (add == nullptr || add->inputs.size() != 2) {
    return std::nullopt;
  }

  Node sum;
  sum.name = add->name;
  sum.type = "QLinearAdd";
  std::vector<Node> parts;
  for (const ValueId operand : add->inputs) {
    const Node* decoder = rewriter.producer(operand, "DequantizeLinear");
    if (!tensor_codec(rewriter, decoder)) {
      return std::nullopt;
    }
    sum.inputs.insert(sum.inputs.end(), decoder->inputs.begin(), decoder->inputs.end());
    parts.push_back(*decoder);
  }
  sum.inputs.insert(sum.inputs.end(), encoder.inputs.begin() + 1, encoder.inputs.end());
  parts.push_back(*add);

  Fusion fusion;
  fusion.types = sum.type;
  if (clip) {
    parts.push_back(clip->nodes[0]);
    fusion.activation = clip->activation;
    fusion.types += "+" + clip->name;
  }
  parts.push_back(encoder);
  return fused_node(sum, std::move(fusion), std::move(parts));
}

std::optional<Node> rewrite(Rewriter& rewriter, const Node& encoder) {
  if (encoder.type != "QuantizeLinear" || !tensor_codec(rewriter, &encoder)) {
    return std::nullopt;
  }
  std::optional<Node> pool = pool_codes(rewriter, encoder);
  return pool ? pool : add_codes(rewriter, encoder);
}

}  // namespace

void keep_codes(Graph& graph) {
  Rewriter::apply(graph, rewrite);
}

}  // namespace stridewise::graph
