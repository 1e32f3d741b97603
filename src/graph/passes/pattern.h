// Patterns of nodes, declared as trees that grow backwards from the last node. This one finds
// `x * Sigmoid(x)` in either order:
//
//   node({Op::Mul}, {any("x"), node({Op::Sigmoid}, {any("x")})})

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "graph/ir/graph.h"
#include "runtime/function_ref.h"

namespace stridewise::graph {

/// It stands for a value.
struct Pattern {
  using Test = bool (*)(const Graph& graph, const Node& node);
  enum class Kind : uint8_t { any, constant, number, node, either };

  /// A name that is used twice must be one value both times.
  Pattern as(std::string_view new_name) &&;

  /// A further condition on the node.
  Pattern where(Test new_test) &&;

  /// The node stays if others read it too. Otherwise they would block a rewrite.
  Pattern shared() &&;

  Kind kind = Kind::any;
  std::string_view name{};
  double value = 0;
  std::vector<Op> ops{};
  Test test = nullptr;
  bool is_shared = false;
  std::vector<Pattern> children{};
};

namespace patterns {

Pattern any(std::string_view name = {});
Pattern constant(std::string_view name = {});

/// A floating-point constant with one element, which is this to about seven digits.
Pattern number(double value);

/// The only output of a node that is one of `ops`, or any node if none is listed. Its first inputs
/// match `inputs`.
Pattern node(std::vector<Op> ops, std::vector<Pattern> inputs = {});

Pattern either(std::vector<Pattern> alternatives);

/// A Conv, a ConvTranspose, or a MatMul or Gemm of floats with a constant matrix. It is "layer".
Pattern layer();

/// An operator that a layer can apply as it stores its results. It is "activation".
Pattern activation(Pattern x);

}  // namespace patterns

/// One way in which a pattern fits.
class Match {
 public:
  /// For each value, the node whose only output it is, or null.
  using Producers = std::vector<const Node*>;

  /// Offers each match that ends in `last` to `accept`, until that returns true.
  static bool find(const Graph& graph, const Producers& producers, const Pattern& pattern,
                   const Node& last, FunctionRef<bool(const Match&)> accept);

  /// `no_value` if the name lies in an alternative that was not taken.
  ValueId value(std::string_view name) const;
  bool has(std::string_view name) const { return value(name) != no_value; }

  const Node& node(std::string_view name) const { return *producers_[value(name)]; }
  const Tensor& constant(std::string_view name) const { return *graph_.constant(value(name)); }
  const Node& last() const { return *nodes_.back().node; }

  /// In running order.
  std::vector<Node> nodes() const;

  /// A value that a rewrite would remove, but that is also read from outside the match.
  std::optional<ValueId> escaping_value(const std::vector<int>& readers) const;

 private:
  using Then = FunctionRef<bool()>;

  struct Binding {
    std::string_view name;
    ValueId value;
  };
  struct Found {
    const Node* node;
    bool is_shared;
  };

  Match(const Graph& graph, const Producers& producers) : graph_(graph), producers_(producers) {}

  // Each tries every way to go on, and calls `then` for the rest of the pattern.
  bool match(const Pattern& pattern, ValueId found, Then then);
  bool match_unnamed(const Pattern& pattern, ValueId found, Then then);
  bool match_node(const Pattern& pattern, const Node& found, Then then);
  bool match_inputs(std::span<const Pattern> patterns, std::span<const ValueId> inputs, Then then);

  const Graph& graph_;
  const Producers& producers_;
  std::vector<Binding> bindings_;
  std::vector<Found> nodes_;
};

}  // namespace stridewise::graph
