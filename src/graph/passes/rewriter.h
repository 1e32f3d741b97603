// What the fusing passes share. A pass looks back from the last node of its pattern and returns a
// node to put in that one's place, where all of the pattern's inputs are ready. The earlier nodes
// are dropped afterwards, unless something else reads them.

#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/ir/fusion.h"
#include "graph/ir/graph.h"

namespace stridewise::graph {

class Rewriter {
 public:
  using Rule = std::function<std::optional<Node>(Rewriter& rewriter, const Node& last)>;

  /// Offers `rule` each node that has one output, in order.
  static void apply(Graph& graph, const Rule& rule);

  /// The node whose only output is `value`, if there is one.
  const Node* producer(ValueId value) const;
  const Node* producer(ValueId value, std::string_view type) const;

  /// The same, provided that `value` has just that many readers.
  const Node* private_producer(ValueId value, std::string_view type, int readers = 1) const;

  /// The Conv, ConvTranspose or product with a constant matrix that produces `value`, if nothing
  /// but `readers` inputs of the pattern read it.
  const Node* layer_before(ValueId value, int readers = 1) const;

  int readers(ValueId value) const { return readers_[value]; }

  /// Null if `value` is not a constant.
  const Tensor* constant(ValueId value) const;

  /// The element of a constant that has just one.
  std::optional<Scalar> scalar(ValueId value) const;

  ValueId add_constant(Tensor data);

  /// The same, but frees `old` at once if it has only the one reader.
  ValueId replace_constant(ValueId old, Tensor data);

 private:
  explicit Rewriter(Graph& graph);

  Graph& graph_;
  std::vector<const Node*> producers_;
  std::vector<int> readers_;
};

/// `no_value` if the input is left out.
ValueId input_of(const Node& node, size_t index);

/// Whether a layer has as many inputs as its type allows.
bool has_valid_inputs(const Node& layer);

/// The fewest axes that the output of a layer with these weights can have.
int least_output_rank(const Node& layer, const Tensor& w);

/// A copy of `layer` that stands for `parts` and gives the last one's output.
Node fused_node(const Node& layer, Fusion fusion, std::vector<Node> parts);

}  // namespace stridewise::graph
