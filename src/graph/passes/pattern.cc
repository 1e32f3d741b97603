#include "graph/passes/pattern.h"

#include <algorithm>
#include <cmath>

#include "core/dtype.h"
#include "graph/ir/schema.h"

namespace stridewise::graph {
namespace {

// Exporters print constants to about seven digits.
bool holds_number(const Tensor* constant, double expected) {
  if (constant == nullptr || constant->size() != 1 || !is_floating_point(constant->dtype())) {
    return false;
  }
  const auto rounded = Scalar(expected).to(constant->dtype()).as<double>();
  return std::abs(constant->reshape({}).at({}).as<double>() - rounded) <= 1e-6 * std::abs(rounded);
}

bool has_float_matrix(const Graph& graph, const Node& product) {
  const Tensor* b = graph.constant(input_of(product, Role::weights));
  return b != nullptr && b->rank() == 2 && is_floating_point(b->dtype());
}

bool is_activation(const Graph& /*graph*/, const Node& node) {
  return schema_of(node.op).activation != nullptr;
}

}  // namespace

Pattern Pattern::as(std::string_view new_name) && {
  name = new_name;
  return std::move(*this);
}

Pattern Pattern::where(Test new_test) && {
  test = new_test;
  return std::move(*this);
}

Pattern Pattern::shared() && {
  is_shared = true;
  return std::move(*this);
}

namespace patterns {

Pattern any(std::string_view name) {
  return {Pattern::Kind::any, name};
}

Pattern constant(std::string_view name) {
  return {Pattern::Kind::constant, name};
}

Pattern number(double value) {
  return {.kind = Pattern::Kind::number, .value = value};
}

Pattern node(std::vector<Op> ops, std::vector<Pattern> inputs) {
  return {.kind = Pattern::Kind::node, .ops = std::move(ops), .children = std::move(inputs)};
}

Pattern either(std::vector<Pattern> alternatives) {
  return {.kind = Pattern::Kind::either, .children = std::move(alternatives)};
}

Pattern layer() {
  return either({node({Op::Conv, Op::ConvTranspose}),
                 node({Op::MatMul, Op::Gemm}).where(has_float_matrix)})
      .as("layer");
}

Pattern activation(Pattern x) {
  return node({}, {std::move(x)}).where(is_activation).as("activation");
}

}  // namespace patterns

bool Match::find(const Graph& graph, const Producers& producers, const Pattern& pattern,
                 const Node& last, FunctionRef<bool(const Match&)> accept) {
  Match state(graph, producers);
  return state.match(pattern, last.outputs[0], [&] { return accept(state); });
}

ValueId Match::value(std::string_view name) const {
  const auto binding = std::ranges::find(bindings_, name, &Binding::name);
  return binding != bindings_.end() ? binding->value : no_value;
}

std::vector<Node> Match::nodes() const {
  std::vector<Node> list;
  for (const Found& found : nodes_) {
    list.push_back(*found.node);
  }
  return list;
}

std::optional<ValueId> Match::escaping_value(const std::vector<int>& readers) const {
  for (const Found& inner : std::span(nodes_).first(nodes_.size() - 1)) {
    const ValueId output = inner.node->outputs[0];
    int64_t reads = 0;
    for (const Found& reader : nodes_) {
      reads += std::ranges::count(reader.node->inputs, output);
    }
    if (!inner.is_shared && readers[output] > reads) {
      return output;
    }
  }
  return std::nullopt;
}

bool Match::match(const Pattern& pattern, ValueId found, Then then) {
  if (found == no_value) {
    return false;
  }
  if (pattern.name.empty()) {
    return match_unnamed(pattern, found, then);
  }
  if (has(pattern.name)) {
    return value(pattern.name) == found && then();
  }

  bindings_.push_back({pattern.name, found});
  const bool is_accepted = match_unnamed(pattern, found, then);
  bindings_.pop_back();
  return is_accepted;
}

bool Match::match_unnamed(const Pattern& pattern, ValueId found, Then then) {
  switch (pattern.kind) {
    case Pattern::Kind::constant:
      return graph_.constant(found) != nullptr && then();
    case Pattern::Kind::number:
      return holds_number(graph_.constant(found), pattern.value) && then();
    case Pattern::Kind::node:
      return producers_[found] != nullptr && match_node(pattern, *producers_[found], then);
    case Pattern::Kind::either:
      return std::ranges::any_of(pattern.children,
                                 [&](const Pattern& one) { return match(one, found, then); });
    case Pattern::Kind::any:
      break;
  }
  return then();
}

bool Match::match_node(const Pattern& pattern, const Node& found, Then then) {
  if ((!pattern.ops.empty() && std::ranges::count(pattern.ops, found.op) == 0) ||
      (pattern.test != nullptr && !pattern.test(graph_, found))) {
    return false;
  }

  const auto add_node = [&] {
    nodes_.push_back({&found, pattern.is_shared});
    const bool is_accepted = then();
    nodes_.pop_back();
    return is_accepted;
  };
  if (pattern.children.size() != 2 || !schema_of(found.op).has(commutative)) {
    return match_inputs(pattern.children, found.inputs, add_node);
  }

  // A Sum may have more inputs than two.
  return found.inputs.size() == 2 &&
         (match_inputs(pattern.children, found.inputs, add_node) ||
          match_inputs(pattern.children, std::array{found.inputs[1], found.inputs[0]}, add_node));
}

bool Match::match_inputs(std::span<const Pattern> patterns, std::span<const ValueId> inputs,
                         Then then) {
  if (patterns.empty()) {
    return then();
  }
  return !inputs.empty() && match(patterns[0], inputs[0], [&] {
    return match_inputs(patterns.subspan(1), inputs.subspan(1), then);
  });
}

}  // namespace stridewise::graph
