// Cuts a graph wherever a shape depends on data, so that all that lies between the cuts can be
// planned from shapes alone. A detector becomes three stages:
//
//   backbone, boxes and scores   |   NonMaxSuppression   |   Gather, Concat
//
// The first has one plan for each size of image, and the last a small one for each count of boxes.

#pragma once

#include <span>
#include <vector>

#include "graph/ir/graph.h"

namespace stridewise::graph {

struct Stage {
  enum class Kind : uint8_t {
    shaped_by_shapes,  ///< Any number of nodes.
    shaped_by_data,    ///< One node, such as a Pad whose pads are fed, planned for their values.
    dynamic,           ///< One node of a dynamic operator. It has no plan.
  };

  struct Input {
    ValueId value;
    bool is_read = false;  ///< Whether a plan depends on its data, which is then a list of sizes.
  };

  Kind kind = Kind::shaped_by_shapes;
  std::vector<const Node*> nodes{};
  std::vector<Input> inputs{};
  std::vector<ValueId> outputs{};

  /// Whether it computes from data what decides a later shape, and nothing else.
  bool decides_shapes = false;
};

struct Staging {
  /// The last is never dynamic, and its outputs are the wanted ones. If it is the only one, its
  /// inputs are the graph's.
  std::vector<Stage> stages;

  /// For each value, whether it follows from shapes and constants and decides a shape in turn.
  /// Planning works those out.
  std::vector<bool> is_evaluated;
};

/// For a compiled graph, which must outlive the result. Only the nodes that `outputs` depend on get
/// a stage.
Staging cut_into_stages(const Graph& graph, std::span<const Terminal> outputs);

}  // namespace stridewise::graph
