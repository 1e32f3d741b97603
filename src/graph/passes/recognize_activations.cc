// Exporters spell out the activations that their opset lacks. Each becomes one node again, which
// takes one pass over the data, or none if a layer then applies it.

#include <cmath>
#include <numbers>

#include "core/dtype.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "ops/elementwise/unary.h"

namespace stridewise::graph {
namespace {

// A constant of another type would be refused, and one with more axes would add them to the result.
bool constants_suit(const Graph& graph, const Match& match, const TensorType& x) {
  for (const Node& node : match.nodes()) {
    for (const ValueId input : node.inputs) {
      const Tensor* constant = graph.constant(input);
      if (constant != nullptr &&
          (constant->dtype() != x.dtype || constant->rank() > x.rank().value_or(0))) {
        return false;
      }
    }
  }
  return true;
}

Rule spelling_of(std::string_view label, Op op, const Unary& function, Pattern pattern) {
  const auto rewrite = [=](Rewriter& rewriter, const Match& match) -> Rewritten {
    const TensorType& x = rewriter.graph().type(match.value("x"));
    if (x.dtype == DType::float64) {
      return Objection{"its constants are compared only to the precision of float32"};
    }
    if (!constants_suit(rewriter.graph(), match, x)) {
      return Objection{"a constant has another type than the data, or may have more axes"};
    }
    return Node{.name = match.last().name,
                .op = op,
                .inputs = {match.value("x")},
                .outputs = {},
                .options = function,
                .fusion = std::make_shared<const Fusion>(Fusion{std::string(label)})};
  };
  return {label, std::move(pattern), rewrite};
}

bool has_hard_swish_ramp(const Graph& /*graph*/, const Node& hard_sigmoid) {
  const auto& ramp = hard_sigmoid.options_as<Unary>();
  return std::abs(ramp.alpha * 6 - 1) <= 1e-6 && ramp.beta == 0.5;
}

}  // namespace

void recognize_activations(Graph& graph) {
  using namespace patterns;
  const auto times = [](const Pattern& a, const Pattern& b) { return node({Op::Mul}, {a, b}); };
  const Pattern x = any("x");

  // 0.5 * x * (1 + Erf(x / sqrt(2))), multiplied in any order.
  const Pattern scaled = either({times(x, number(1 / std::numbers::sqrt2)),
                                 node({Op::Div}, {x, number(std::numbers::sqrt2)})});
  const Pattern gate = node({Op::Add}, {node({Op::Erf}, {scaled}), number(1)});
  const Pattern half = number(0.5);
  const Pattern gelu = either(
      {times(times(x, gate), half), times(times(x, half), gate), times(times(gate, half), x)});

  // x * Clip(x + 3, 0, 6) / 6, in any order.
  const Pattern ramp = node({Op::Clip}, {node({Op::Add}, {x, number(3)}), number(0), number(6)});
  const auto sixth = [&](const Pattern& whole) {
    return either({node({Op::Div}, {whole, number(6)}), times(whole, number(1.0 / 6))});
  };
  const Pattern hard_swish =
      either({times(x, node({Op::HardSigmoid}, {x}).where(has_hard_swish_ramp)),
              sixth(times(x, ramp)), times(x, sixth(ramp)), times(sixth(x), ramp)});

  Rewriter::apply(
      graph,
      {spelling_of("Silu", Op::Swish, {Unary::Kind::swish, 1}, times(x, node({Op::Sigmoid}, {x}))),
       spelling_of("HardSwish", Op::HardSwish, {Unary::Kind::hard_swish}, hard_swish),
       spelling_of("Mish", Op::Mish, {Unary::Kind::mish},
                   times(x, node({Op::Tanh}, {node({Op::Softplus}, {x})}))),
       spelling_of("Gelu", Op::Gelu, {Unary::Kind::gelu}, gelu)});
}

}  // namespace stridewise::graph
