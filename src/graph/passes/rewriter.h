// Applies rules to a graph. A rule's node takes the place of the last one in its pattern, where all
// of the pattern's inputs are ready. The earlier ones are dropped, unless something else reads
// them.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/ir/fusion.h"
#include "graph/passes/pattern.h"

namespace stridewise::graph {

class Rewriter;

/// Why a rule leaves a match alone, in words that `explain` shows.
struct Objection {
  std::string reason;
};

using Rewritten = std::variant<Node, Objection>;

struct Rule {
  std::string_view name;
  Pattern pattern;

  /// The node that it returns gets the outputs of the pattern's last.
  std::function<Rewritten(Rewriter& rewriter, const Match& match)> rewrite;
};

class Rewriter {
 public:
  /// Tries the rules on each node, in order. A node that they all decline keeps their reasons.
  static void apply(Graph& graph, const std::vector<Rule>& rules);

  /// For each value, whether the pattern fits with it as the last node's output.
  static std::vector<bool> matching_values(Graph& graph, const Pattern& pattern);

  const Graph& graph() const { return graph_; }

  /// The node whose only output is `value`, or null.
  const Node* producer(ValueId value) const;

  /// The same, if it is an `op`.
  const Node* producer(ValueId value, Op op) const;

  ValueId add_constant(Tensor data);

 private:
  explicit Rewriter(Graph& graph);

  bool try_rule(const Rule& rule, Node& last);
  void replace(Node& last, Node replacement);

  Graph& graph_;
  Match::Producers producers_;
  std::vector<int> readers_;
};

/// A copy of `host` that stands for the whole match, with `label` for its work. `change` then adds
/// to what it has taken over so far.
Node fused_node(
    const Node& host, const Match& match, std::string label,
    FunctionRef<void(Fusion&)> change = [](Fusion& /*fusion*/) {});

/// As in "Conv+Relu".
std::string joined_labels(const Node& first, const Node& second);

/// Whether those of these values that the match has are float32. Any other type would be refused,
/// or is rounded at each step on purpose.
bool are_float32(const Graph& graph, const Match& match, std::initializer_list<const char*> names);

/// Whether a Shape node lists all the axes.
bool gives_whole_shape(const Graph& graph, const Node& shape);

bool is_last_axis(int64_t axis, const TensorType& type);
bool has_weights_on_last_axis(const Graph& graph, const Node& softmax);

/// Appends a changed copy of a node to the graph, and returns its new output.
ValueId append_copy(Graph& graph, Node node);

/// Nothing unless the node is an activation that a layer can apply.
std::optional<Activation> activation_of(const Graph& graph, const Node& node);

/// What the match's "activation" does, or none if it has no such node. Nothing if a layer cannot do
/// that.
std::optional<Activation> activation_in(const Graph& graph, const Match& match);

inline constexpr const char* unfit_activation =
    "a layer has no such form of the activation, or its bounds are not constant";

}  // namespace stridewise::graph
