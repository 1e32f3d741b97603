// All that can be known of a run before it starts.

#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "graph/plan/plan.h"
#include "graph/plan/stages.h"

namespace stridewise::graph {

struct StagePreview {
  const Graph* graph;
  const Stage* stage;
  std::shared_ptr<const Plan> plan;  ///< Null if it is dynamic, or if its sizes are not known.

  int depth = 0;            ///< How many bodies it lies in.
  std::string_view body{};  ///< The innermost of those.
};

struct Preview {
  /// The stages of a body follow that of its node.
  std::vector<StagePreview> stages;

  std::vector<OutputInfo> inputs;
  std::vector<OutputInfo> outputs;
};

}  // namespace stridewise::graph
