#include "graph/plan/pools.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ops/reduce/pooled_layer.h"

namespace stridewise::graph {

// The pool has no other input, so nothing between the two keeps it from running early.
void join_pools(Plan& plan) {
  std::vector<PlannedStep*> last_writers(plan.storages.size());
  for (PlannedStep& planned : plan.steps) {
    PlannedStep* const layer =
        planned.step.averages_pixels ? last_writers[planned.inputs[0].storage] : nullptr;
    const bool joins = layer != nullptr && layer->step.takes_pool &&
                       layer->outputs[0] == planned.inputs[0] &&
                       PooledLayer::suits(planned.inputs[0].spec, planned.outputs[0].spec);
    for (const Location& output : planned.outputs) {
      last_writers[output.storage] = joins ? nullptr : &planned;
    }

    if (joins) {
      layer->step.work =
          PooledLayer(std::move(layer->step.work), planned.inputs[0].spec, planned.outputs[0].spec);
      layer->step.takes_pool = false;
      layer->type += "+" + planned.type;
      layer->outputs.push_back(planned.outputs[0]);
      planned.outputs.clear();
    }
  }
  std::erase_if(plan.steps, [](const PlannedStep& step) { return step.outputs.empty(); });
}

}  // namespace stridewise::graph
