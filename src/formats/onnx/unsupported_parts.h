// The parts of a file that cannot run. Only those that an output depends on refuse the model, since
// exporters leave unused nodes and initializers behind.

#pragma once

#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace stridewise::formats::onnx {

class UnsupportedParts {
 public:
  /// A node or an initializer, which would compute `outputs` from `inputs`.
  void add(std::string feature, std::vector<graph::ValueId> inputs,
           std::vector<graph::ValueId> outputs);

  /// One that matters whether it is used or not.
  void add(std::string feature);

  /// Throws one error that lists all that matter. Otherwise drops the nodes that need the rest.
  void settle(graph::Graph& graph) const;

 private:
  std::vector<graph::Node> stand_ins_;  // Each is named after its feature.
  std::vector<std::string> features_;
};

}  // namespace stridewise::formats::onnx
