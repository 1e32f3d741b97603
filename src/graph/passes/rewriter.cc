#include "graph/passes/rewriter.h"

#include "graph/ir/inference.h"
#include "graph/ir/structure.h"
#include "ops/normalize/softmax.h"

namespace stridewise::graph {

Rewriter::Rewriter(Graph& graph)
    : graph_(graph), producers_(graph.values.size()), readers_(count_readers(graph)) {
  for (const Node& node : graph.nodes) {
    if (node.outputs.size() == 1) {
      producers_[node.outputs[0]] = &node;
    }
  }
}

void Rewriter::apply(Graph& graph, const std::vector<Rule>& rules) {
  Rewriter rewriter(graph);
  for (Node& node : graph.nodes) {
    for (const Rule& rule : rules) {
      if (node.outputs.size() != 1 || rewriter.try_rule(rule, node)) {
        break;
      }
    }
  }
  drop_unused(graph);
}

std::vector<bool> Rewriter::matching_values(Graph& graph, const Pattern& pattern) {
  const Rewriter rewriter(graph);
  std::vector<bool> matches(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (node.outputs.size() == 1) {
      matches[node.outputs[0]] = Match::find(graph, rewriter.producers_, pattern, node,
                                             [](const Match& /*match*/) { return true; });
    }
  }
  return matches;
}

bool Rewriter::try_rule(const Rule& rule, Node& last) {
  // The outcome is the first match that is rewritten, or else the first objection.
  std::optional<Rewritten> outcome;
  const bool is_rewritten =
      Match::find(graph_, producers_, rule.pattern, last, [&](const Match& match) {
        const std::optional<ValueId> escaping = match.escaping_value(readers_);
        Rewritten result =
            escaping
                ? Objection{concatenate("'", graph_.values[*escaping].name, "' has other readers")}
                : with_context(describe(graph_, last), [&] { return rule.rewrite(*this, match); });
        const bool is_node = std::holds_alternative<Node>(result);
        if (is_node || !outcome) {
          outcome = std::move(result);
        }
        return is_node;
      });

  if (is_rewritten) {
    replace(last, std::get<Node>(*std::move(outcome)));
  } else if (outcome) {
    last.declined.push_back({rule.name, std::get<Objection>(*outcome).reason});
  }
  return is_rewritten;
}

// Nodes that lose their last reader stop counting as readers at once, since a later match may turn
// on that.
void Rewriter::replace(Node& last, Node replacement) {
  for (const ValueId input : replacement.inputs) {
    if (input != no_value) {
      ++readers_[input];
    }
  }
  replacement.outputs = last.outputs;
  std::vector<ValueId> unread = std::exchange(last, std::move(replacement)).inputs;

  while (!unread.empty()) {
    const ValueId value = unread.back();
    unread.pop_back();
    if (value != no_value && --readers_[value] == 0 && producers_[value] != nullptr) {
      unread.insert(unread.end(), producers_[value]->inputs.begin(),
                    producers_[value]->inputs.end());
    }
  }
}

const Node* Rewriter::producer(ValueId value) const {
  return value == no_value ? nullptr : producers_[value];
}

const Node* Rewriter::producer(ValueId value, Op op) const {
  const Node* node = producer(value);
  return node != nullptr && node->op == op ? node : nullptr;
}

ValueId Rewriter::add_constant(Tensor data) {
  producers_.push_back(nullptr);
  readers_.push_back(0);
  return graph_.add_value("", std::move(data));
}

Node fused_node(const Node& host, const Match& match, std::string label,
                FunctionRef<void(Fusion&)> change) {
  Fusion fusion = host.fusion ? *host.fusion : Fusion();
  fusion.label = std::move(label);
  fusion.parts = match.nodes();
  change(fusion);

  Node fused = host;
  fused.fusion = std::make_shared<const Fusion>(std::move(fusion));
  return fused;
}

std::string joined_labels(const Node& first, const Node& second) {
  return concatenate(label_of(first), "+", label_of(second));
}

bool are_float32(const Graph& graph, const Match& match, std::initializer_list<const char*> names) {
  return std::ranges::all_of(names, [&](const char* name) {
    return !match.has(name) || graph.type(match.value(name)).dtype == DType::float32;
  });
}

bool gives_whole_shape(const Graph& graph, const Node& shape) {
  const std::optional<int> rank = graph.type(shape.inputs[0]).rank();
  return rank && graph.type(shape.outputs[0]).shape == Dims{*rank};
}

bool is_last_axis(int64_t axis, const TensorType& type) {
  return axis == -1 || (type.rank() && axis == *type.rank() - 1);
}

bool has_weights_on_last_axis(const Graph& graph, const Node& softmax) {
  return is_last_axis(softmax.options_as<SoftmaxOptions>().axis, graph.type(softmax.inputs[0]));
}

ValueId append_copy(Graph& graph, Node node) {
  const ValueId output = graph.add_value(graph.values[node.outputs[0]].name);
  node.outputs = {output};
  infer_types(graph, graph.nodes.emplace_back(std::move(node)));
  return output;
}

std::optional<Activation> activation_of(const Graph& graph, const Node& node) {
  const auto read = schema_of(node.op).activation;
  return read != nullptr ? read(graph, node) : std::nullopt;
}

std::optional<Activation> activation_in(const Graph& graph, const Match& match) {
  return match.has("activation") ? activation_of(graph, match.node("activation")) : Activation();
}

}  // namespace stridewise::graph
