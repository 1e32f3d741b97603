#include "graph/passes/passes.h"

namespace stridewise::graph {

void optimize(Graph& graph) {
  fold_constants(graph);
}

}  // namespace stridewise::graph
