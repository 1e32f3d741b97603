#include "graph/passes/activation_patterns.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/dtype.h"
#include "graph/operators/activation.h"

namespace stridewise::graph {
namespace {

using Kind = Activation::Kind;
using Match = std::optional<ActivationPattern>;

// Exporters print constants to about seven digits.
bool is_close(double value, double expected) {
  return std::abs(value - expected) <= 1e-6 * expected;
}

bool holds(const Rewriter& rewriter, ValueId value, double expected) {
  const std::optional<Scalar> number = rewriter.scalar(value);
  return number && is_floating_point(number->dtype()) &&
         is_close(number->as<double>(), Scalar(expected).to(number->dtype()).as<double>());
}

// If one of the node's two operands is `number`, the other.
ValueId operand_beside(const Rewriter& rewriter, const Node* node, double number) {
  for (const int side : {0, 1}) {
    if (node != nullptr && node->inputs.size() == 2 &&
        holds(rewriter, node->inputs[side], number)) {
      return node->inputs[1 - side];
    }
  }
  return no_value;
}

std::optional<Activation> clip_of(const Rewriter& rewriter, const Node& clip) {
  const auto bound = [&](int index, float fallback) {
    const ValueId value = input_of(clip, index);
    return value == no_value ? fallback : rewriter.scalar(value).value_or(NAN).as<float>();
  };
  const float lowest = bound(1, -INFINITY);
  const float highest = bound(2, INFINITY);
  return lowest <= highest ? std::optional(Activation::clip(lowest, highest)) : std::nullopt;
}

std::optional<Activation> activation_of(const Rewriter& rewriter, const Node& node) {
  const Attributes& attributes = node.attributes;
  if (node.inputs.size() > (node.type == "Clip" ? 3 : 1)) {
    return std::nullopt;
  }
  if (node.type == "Relu") {
    return Activation::relu();
  }
  if (node.type == "Clip") {
    return clip_of(rewriter, node);
  }
  if (node.type == "LeakyRelu") {
    return read_leaky_relu(attributes);
  }
  if (node.type == "Sigmoid") {
    return Activation{Kind::sigmoid};
  }
  if (node.type == "Tanh") {
    return Activation{Kind::tanh};
  }
  if (node.type == "HardSigmoid") {
    return read_hard_sigmoid(attributes);
  }
  if (node.type == "HardSwish") {
    return Activation{Kind::hard_swish};
  }
  if (node.type == "Swish" && attributes.get<float>("alpha", 1) == 1) {
    return Activation{Kind::silu};
  }
  if (node.type == "Gelu" && attributes.get<std::string>("approximate", "none") == "none") {
    return Activation{Kind::gelu};
  }
  return std::nullopt;
}

// x * Sigmoid(x), and x * HardSigmoid(x) with HardSwish's slope.
Match match_gated(const Rewriter& rewriter, const Node& product) {
  for (const int side : {0, 1}) {
    const ValueId x = product.inputs[side];
    const ValueId other = product.inputs[1 - side];

    const Node* gate = rewriter.private_producer(other, "Sigmoid");
    if (gate != nullptr && input_of(*gate, 0) == x) {
      return ActivationPattern{{Kind::silu}, "Silu", x, 2, {*gate, product}};
    }

    gate = rewriter.private_producer(other, "HardSigmoid");
    if (gate != nullptr && input_of(*gate, 0) == x) {
      const Activation slope = activation_of(rewriter, *gate).value_or(Activation());
      if (is_close(slope.alpha, 1.0 / 6) && slope.beta == 0.5F) {
        return ActivationPattern{{Kind::hard_swish}, "HardSwish", x, 2, {*gate, product}};
      }
    }
  }
  return std::nullopt;
}

// The nodes that make `value` equal 1 + Erf(x / sqrt(2)), or none.
std::vector<Node> erf_gate(const Rewriter& rewriter, ValueId value, ValueId x) {
  const Node* sum = rewriter.private_producer(value, "Add");
  const Node* erf = rewriter.private_producer(operand_beside(rewriter, sum, 1), "Erf");
  if (erf == nullptr) {
    return {};
  }

  const Node* product = rewriter.private_producer(input_of(*erf, 0), "Mul");
  if (product != nullptr && operand_beside(rewriter, product, 1 / std::numbers::sqrt2) == x) {
    return {*product, *erf, *sum};
  }
  const Node* quotient = rewriter.private_producer(input_of(*erf, 0), "Div");
  if (quotient != nullptr && input_of(*quotient, 0) == x &&
      operand_beside(rewriter, quotient, std::numbers::sqrt2) == x) {
    return {*quotient, *erf, *sum};
  }
  return {};
}

// 0.5 * x * (1 + Erf(x / sqrt(2))), multiplied in any order.
Match match_gelu(const Rewriter& rewriter, const Node& product) {
  for (const int side : {0, 1}) {
    const Node* inner = rewriter.private_producer(product.inputs[side], "Mul");
    if (inner == nullptr || inner->inputs.size() != 2) {
      continue;
    }

    ValueId factors[] = {inner->inputs[0], inner->inputs[1], product.inputs[1 - side]};
    std::sort(factors, factors + 3);
    do {
      const auto [half, x, gate] = factors;
      std::vector<Node> nodes = erf_gate(rewriter, gate, x);
      if (!nodes.empty() && holds(rewriter, half, 0.5)) {
        nodes.insert(nodes.end(), {*inner, product});
        return ActivationPattern{{Kind::gelu}, "Gelu", x, 2, std::move(nodes)};
      }
    } while (std::next_permutation(factors, factors + 3));
  }
  return std::nullopt;
}

Match match_nodes(const Rewriter& rewriter, const Node& last) {
  if (const std::optional<Activation> activation = activation_of(rewriter, last)) {
    return ActivationPattern{*activation, last.type, input_of(last, 0), 1, {last}};
  }
  if (last.type != "Mul" || last.inputs.size() != 2) {
    return std::nullopt;
  }
  const Match gated = match_gated(rewriter, last);
  return gated ? gated : match_gelu(rewriter, last);
}

}  // namespace

bool ActivationPattern::suits(DType dtype, int rank) const {
  return std::all_of(constants.begin(), constants.end(), [&](const Tensor& constant) {
    return constant.dtype() == dtype && constant.rank() <= rank;
  });
}

Match match_activation(const Rewriter& rewriter, const Node& last) {
  Match match = match_nodes(rewriter, last);
  if (!match) {
    return match;
  }

  for (const Node& node : match->nodes) {
    for (const ValueId input : node.inputs) {
      if (const Tensor* constant = rewriter.constant(input)) {
        match->constants.push_back(*constant);
      }
    }
  }
  return match;
}

}  // namespace stridewise::graph
