// The parts of a file that cannot run. Only those that an output depends on refuse the model, since
// exporters leave unused nodes and initializers behind.

#pragma once

#include <set>
#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace stridewise::formats::onnx {

using Features = std::set<std::string>;

class UnsupportedParts {
 public:
  /// A node or an initializer, which would compute `outputs` from `inputs`.
  void add(Features features, std::vector<graph::ValueId> inputs,
           std::vector<graph::ValueId> outputs);

  /// One that matters whether it is used or not.
  void add(std::string feature);

  /// The features of all that matter. If there are none, it drops the nodes that need the rest.
  Features settle(graph::Graph& graph) const;

 private:
  std::vector<graph::Node> stand_ins_;
  std::vector<Features> needs_;  // One for each of those.
  Features features_;
};

}  // namespace stridewise::formats::onnx
