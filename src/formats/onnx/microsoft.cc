// Each function makes the node itself the operator whose attributes it has, so that those are
// checked as usual. `pass_output` adds what follows, starting with the last.

#include "formats/onnx/microsoft.h"

#include "core/names.h"
#include "formats/onnx/opsets.h"

namespace stridewise::formats::onnx {
namespace {

using graph::no_value;
using graph::Op;
using graph::ValueId;

ValueId optional_input(const Rewrite& node, int index) {
  return node.node().input(index);
}

ValueId number_like(const Rewrite& node, float number, ValueId model) {
  return node.compute(Op::CastLike, {node.constant(number), model});
}

void scale_output(const Rewrite& node, float factor, ValueId model) {
  if (factor != 1) {
    node.pass_output(0, Op::Mul, {number_like(node, factor, model)});
  }
}

// The quantised operators. An operand is three inputs: its codes, its scale and its zero point.

ValueId decoded(const Rewrite& node, int first) {
  return node.compute(Op::DequantizeLinear,
                      {node.input(first), node.input(first + 1), optional_input(node, first + 2)});
}

// Without a zero point, the output has the type of input 0.
void encode_output(const Rewrite& node, int scale) {
  const ValueId given = optional_input(node, scale + 1);
  const ValueId zero_point = given != no_value ? given : number_like(node, 0, node.input(0));
  node.pass_output(0, Op::QuantizeLinear, {node.input(scale), zero_point});
}

template <Op Function>
void quantized_unary(const Rewrite& node) {
  encode_output(node, 3);
  node.become(Function, {decoded(node, 0)});
}

template <Op Function>
void quantized_binary(const Rewrite& node) {
  encode_output(node, 6);
  node.become(Function, {decoded(node, 0), decoded(node, 3)});
}

void quantized_choice(const Rewrite& node) {
  node.pass_output(0, Op::QuantizeLinear, {node.input(7), node.input(8)});
  node.become(Op::Where, {node.input(0), decoded(node, 1), decoded(node, 4)});
}

void quantized_concat(const Rewrite& node) {
  node.pass_output(0, Op::QuantizeLinear, {node.input(0), node.input(1)});
  std::vector<ValueId> parts;
  for (int first = 2; first < std::ssize(node.node().inputs); first += 3) {
    parts.push_back(decoded(node, first));
  }
  node.become(Op::Concat, parts);
}

void quantized_softmax(const Rewrite& node) {
  const int64_t opset = node.take<int64_t>("opset").value_or(newest_opset);
  node.attributes().set("axis", node.take<int64_t>("axis").value_or(-1));
  quantized_unary<Op::Softmax>(node);
  restate(node.in_opset(opset));
}

void quantized_average_pool(const Rewrite& node) {
  const bool is_channels_last = node.take<int64_t>("channels_last").value_or(0) != 0;
  quantized_unary<Op::AveragePool>(node);
  if (is_channels_last) {
    const int64_t rank = std::ssize(node.attributes().get<graph::Integers>("kernel_shape")) + 2;
    graph::Integers there = {0, rank - 1};
    graph::Integers back = {0};
    for (int64_t axis = 1; axis < rank - 1; ++axis) {
      there.push_back(axis);
      back.push_back(axis + 1);
    }
    back.push_back(1);
    node.pass_output(0, Op::Transpose, {}, {{"perm", back}});
    node.set_input(0, node.compute(Op::Transpose, {node.input(0)}, {{"perm", there}}));
  }
}

void quantized_global_pool(const Rewrite& node) {
  const bool is_channels_last = node.take<int64_t>("channels_last").value_or(0) != 0;
  quantized_unary<Op::GlobalAveragePool>(node);
  if (is_channels_last) {
    const ValueId one = node.constant(int64_t{1});
    const ValueId last =
        node.compute(Op::Size, {node.compute(Op::Shape, {node.input(0)}, {{"start", 1}})});
    node.become(Op::ReduceMean, {node.input(0), node.compute(Op::Range, {one, last, one})});
  }
}

ValueId transposed_if(const Rewrite& node, const std::string& flag, ValueId matrix) {
  return node.take<int64_t>(flag).value_or(0) != 0 ? node.compute(Op::Transpose, {matrix}) : matrix;
}

// The bias is in the units of the integer sums, so it is added to those.
void quantized_gemm(const Rewrite& node) {
  if (optional_input(node, 7) != no_value) {
    encode_output(node, 7);
  }
  const ValueId scales = node.compute(Op::Mul, {node.input(1), node.input(4)});
  const ValueId alpha = node.constant(node.take<float>("alpha").value_or(1));
  node.pass_output(0, Op::Mul, {node.compute(Op::Mul, {scales, alpha})});
  node.pass_output(0, Op::Cast, {}, {{"to", DType::float32}});
  if (const ValueId bias = optional_input(node, 6); bias != no_value) {
    node.pass_output(0, Op::Add, {bias});
  }
  node.become(Op::MatMulInteger, {transposed_if(node, "transA", node.input(0)),
                                  transposed_if(node, "transB", node.input(3)),
                                  optional_input(node, 2), optional_input(node, 5)});
}

// Its inputs are the two matrices, their scales, their zero points and a bias.
// The sums are scaled in float32, since they soon pass float16's range.
void integer_product_to_floats(const Rewrite& node) {
  const auto widened = [&](int index) {
    return node.compute(Op::Cast, {node.input(index)}, {{"to", DType::float32}});
  };
  if (const ValueId bias = optional_input(node, 6); bias != no_value) {
    node.pass_output(0, Op::Add, {bias});
  }
  node.pass_output(0, Op::CastLike, {node.input(2)});
  node.pass_output(0, Op::Mul, {node.compute(Op::Mul, {widened(2), widened(3)})});
  node.pass_output(0, Op::Cast, {}, {{"to", DType::float32}});
  node.become(Op::MatMulInteger,
              {node.input(0), node.input(1), optional_input(node, 4), optional_input(node, 5)});
}

void dynamically_quantized_product(const Rewrite& node) {
  const std::vector<ValueId> a = node.compute_all(Op::DynamicQuantizeLinear, {node.input(0)}, 3);
  node.node().inputs = {a[0],
                        node.input(1),
                        a[1],
                        node.input(2),
                        a[2],
                        optional_input(node, 3),
                        optional_input(node, 4)};
  integer_product_to_floats(node);
}

template <Op Standard>
void same_as(const Rewrite& node) {
  node.node().op = Standard;
}

// The fused operators.

// With the names of the attributes that its parameters become. Clip's become inputs.
struct FusedActivation {
  std::string_view name;
  Op op;
  std::array<const char*, 2> parameters{};
};

constexpr FusedActivation fused_activations[] = {
    {"Clip", Op::Clip},
    {"Elu", Op::Elu, {"alpha"}},
    {"HardSigmoid", Op::HardSigmoid, {"alpha", "beta"}},
    {"HardSwish", Op::HardSwish},
    {"LeakyRelu", Op::LeakyRelu, {"alpha"}},
    {"Relu", Op::Relu},
    {"Selu", Op::Selu, {"alpha", "gamma"}},
    {"Sigmoid", Op::Sigmoid},
    {"Softplus", Op::Softplus},
    {"Softsign", Op::Softsign},
    {"Tanh", Op::Tanh},
    {"ThresholdedRelu", Op::ThresholdedRelu, {"alpha"}},
};

const FusedActivation* take_activation(const Rewrite& node) {
  const std::string name = node.take<std::string>("activation").value_or("");
  return name.empty() ? nullptr : &find_by_name(fused_activations, name, "activation");
}

void fused_conv(const Rewrite& node) {
  const auto numbers = node.take<graph::Floats>("activation_params").value_or(graph::Floats());
  if (const FusedActivation* activation = take_activation(node)) {
    graph::Attributes given;
    std::vector<ValueId> bounds;
    for (size_t index = 0; index < std::min<size_t>(numbers.size(), 2); ++index) {
      if (activation->op == Op::Clip) {
        bounds.push_back(number_like(node, numbers[index], node.input(1)));
      } else if (activation->parameters[index] != nullptr) {
        given.set(activation->parameters[index], numbers[index]);
      }
    }
    node.pass_output(0, activation->op, bounds, given);
  }
  if (const ValueId residual = optional_input(node, 3); residual != no_value) {
    node.pass_output(0, Op::Add, {residual});
  }
  node.become(Op::Conv, {node.input(0), node.input(1), optional_input(node, 2)});
}

void fused_gemm(const Rewrite& node) {
  if (const FusedActivation* activation = take_activation(node)) {
    graph::Attributes given;
    for (const char* name : activation->parameters) {
      if (const auto number =
              name ? node.take<float>(concatenate("activation_", name)) : std::nullopt) {
        given.set(name, *number);
      }
    }
    node.pass_output(0, activation->op, {}, given);
  }
  node.node().op = Op::Gemm;
}

// An equation can move axes without knowing how many there are, and is then only a view.
ValueId turned_operand(const Rewrite& node, int index, std::string_view letter) {
  const bool has_rows_first =
      node.take<int64_t>(concatenate("transBatch", letter)).value_or(0) != 0;
  const bool is_transposed = node.take<int64_t>(concatenate("trans", letter)).value_or(0) != 0;
  if (!has_rows_first && !is_transposed) {
    return node.input(index);
  }
  const std::string equation =
      concatenate(has_rows_first ? "i...j" : "...ij", is_transposed ? "->...ji" : "->...ij");
  return node.compute(Op::Einsum, {node.input(index)}, {{"equation", equation}});
}

void fused_product(const Rewrite& node) {
  scale_output(node, node.take<float>("alpha").value_or(1), node.input(0));
  node.become(Op::MatMul, {turned_operand(node, 0, "A"), turned_operand(node, 1, "B")});
}

ValueId biased(const Rewrite& node) {
  const ValueId bias = optional_input(node, 1);
  return bias != no_value ? node.compute(Op::Add, {node.input(0), bias}) : node.input(0);
}

void bias_gelu(const Rewrite& node) {
  node.become(Op::Gelu, {biased(node)});
}

void fast_gelu(const Rewrite& node) {
  node.become(Op::Gelu, {biased(node)}, {{"approximate", "tanh"}});
}

void quick_gelu(const Rewrite& node) {
  node.become(Op::Swish, node.node().inputs,
              {{"alpha", node.take<float>("alpha").value_or(1.702F)}});
}

constexpr Restatement microsoft_rows[] = {
    {"BiasGelu", bias_gelu},
    {"DequantizeLinear", same_as<Op::DequantizeLinear>},
    {"DynamicQuantizeMatMul", dynamically_quantized_product},
    {"FastGelu", fast_gelu},
    {"FusedConv", fused_conv},
    {"FusedGemm", fused_gemm},
    {"FusedMatMul", fused_product},
    {"Gelu", same_as<Op::Gelu>},
    {"MatMulIntegerToFloat", integer_product_to_floats},
    {"QGemm", quantized_gemm},
    {"QLinearAdd", quantized_binary<Op::Add>},
    {"QLinearAveragePool", quantized_average_pool},
    {"QLinearConcat", quantized_concat},
    {"QLinearGlobalAveragePool", quantized_global_pool},
    {"QLinearLeakyRelu", quantized_unary<Op::LeakyRelu>},
    {"QLinearMul", quantized_binary<Op::Mul>},
    {"QLinearSigmoid", quantized_unary<Op::Sigmoid>},
    {"QLinearSoftmax", quantized_softmax},
    {"QLinearWhere", quantized_choice},
    {"QuantizeLinear", same_as<Op::QuantizeLinear>},
    {"QuickGelu", quick_gelu},
};

}  // namespace

std::span<const Restatement> microsoft_operators() {
  return microsoft_rows;
}

}  // namespace stridewise::formats::onnx
