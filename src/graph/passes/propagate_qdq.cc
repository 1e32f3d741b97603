// Between a quantised network's convolutions, codes are decoded for one operator and encoded again.
// For the commonest two, this spares writing out the floats. No result changes.

#include "graph/operators/options.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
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
std::optional<TensorCodec> tensor_codec(const Rewriter& rewriter, const Node& node) {
  const auto& options = node.options_as<ScalingAttributes>();
  if (options.block_size != 0 || options.quantize.precision || options.output_dtype) {
    return std::nullopt;
  }

  const std::optional<Scalar> scale = rewriter.scalar(node.input(1));
  const std::optional<Scalar> zero_point = rewriter.scalar(node.input(2));
  if (!scale || !zero_point || scale->dtype() != DType::float32 ||
      !is_quantized(zero_point->dtype())) {
    return std::nullopt;
  }
  const TensorCodec codec = {scale->as<float>(), zero_point->as<int32_t>(), zero_point->dtype()};
  return codec.scale >= least_scale && codec.scale <= most_scale ? std::optional(codec)
                                                                 : std::nullopt;
}

constexpr const char* unfit_codec =
    "it takes 8 bits, with a constant positive scale and a zero point for each tensor";

// Decoding keeps the codes' order, so the largest code is that of the largest value.
Rewritten pool_codes(Rewriter& rewriter, const Match& match) {
  const std::optional<TensorCodec> codec = tensor_codec(rewriter, match.last());
  if (!codec || rewriter.graph().type(match.value("codes")).dtype != codec->dtype) {
    return Objection{unfit_codec};
  }
  if (tensor_codec(rewriter, match.node("decoder")) != codec) {
    return Objection{"the output has another scale or zero point than the input"};
  }

  Node pool = match.node("pool");
  pool.inputs = {match.value("codes")};
  return fused_node(pool, match, std::string(label_of(pool)));
}

Rewritten add_codes(Rewriter& rewriter, const Match& match) {
  const std::optional<Activation> activation = activation_in(rewriter.graph(), match);
  if (!activation || activation->kind > Activation::Kind::clip) {
    return Objection{"its only activation is a Relu, or a Clip with constant bounds"};
  }

  Node sum = {match.node("sum").name, Op::QLinearAdd, {}, {}};
  for (const Node* scaling : {&match.node("a"), &match.node("b"), &match.last()}) {
    if (!tensor_codec(rewriter, *scaling)) {
      return Objection{unfit_codec};
    }
    const bool is_output = scaling == &match.last();
    sum.inputs.insert(sum.inputs.end(), scaling->inputs.begin() + (is_output ? 1 : 0),
                      scaling->inputs.end());
  }

  const std::string label = match.has("activation") ? joined_labels(sum, match.node("activation"))
                                                    : std::string(label_of(sum));
  return fused_node(sum, match, label, [&](Fusion& fusion) { fusion.activation = *activation; });
}

}  // namespace

void propagate_qdq(Graph& graph) {
  using namespace patterns;
  const auto decoded = [](std::string_view name, const Pattern& codes = any()) {
    return node({Op::DequantizeLinear}, {codes}).as(name).shared();
  };
  const auto encoded = [](const Pattern& reals) { return node({Op::QuantizeLinear}, {reals}); };

  const Pattern pool = node({Op::MaxPool}, {decoded("decoder", any("codes"))}).as("pool");
  const Pattern sum = node({Op::Add}, {decoded("a"), decoded("b")}).as("sum");
  Rewriter::apply(graph, {{"integer pool", encoded(pool), pool_codes},
                          {"integer sum", encoded(either({sum, activation(sum)})), add_codes}});
}

}  // namespace stridewise::graph
