// For an operator that src/ops builds with a `Composer`. Its planning function names the inputs,
// and says which result is which output.

#pragma once

#include "graph/operators/row.h"
#include "ops/compose/composer.h"

namespace stridewise::graph {

class NodeComposer : public Composer {
 public:
  explicit NodeComposer(NodePlanner& node_planner);

  /// For an input that is given.
  Placeholder input(int index);
  OptionalPlaceholder optional_input(int index);

  /// In rising order of `index`. An output that the node lacks is passed over.
  void set_output(int index, const Placeholder& result);

  /// Sets the node's step, and says whether that `draws` random numbers.
  void finish(bool draws) &&;

  NodePlanner& planner;

 private:
  std::vector<int> inputs_;
  std::optional<int> first_input_slot_;
};

/// Like `planned`. `Compose` takes a `NodeComposer`, and returns output 0 or else sets the outputs.
template <auto Compose, auto Read = nullptr>
constexpr Implementation composed() {
  constexpr auto plan = [](NodePlanner& planner, const auto&... options) {
    NodeComposer node(planner);
    if constexpr (std::is_void_v<decltype(Compose(node, options...))>) {
      Compose(node, options...);
    } else {
      node.set_output(0, Compose(node, options...));
    }
    std::move(node).finish(schema_of(planner.node().op).has(is_random));
  };
  if constexpr (std::is_null_pointer_v<decltype(Read)>) {
    return {.plan = [](NodePlanner& planner) { decltype(plan)()(planner); }};
  } else {
    return planned<decltype(plan){}, Read>();
  }
}

}  // namespace stridewise::graph
