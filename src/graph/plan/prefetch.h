// Planning follows a run, which has pushed the graph out of the caches. Waiting for each node, then
// for its lists and then for their values would take longer than the work on most nodes.

#pragma once

#include <span>

#include "graph/ir/graph.h"
#include "runtime/memory.h"

namespace stridewise::graph {

/// `upcoming` starts with the current node. Each level of pointers is requested one turn before it
/// is followed. GCC drops a call that does nothing but prefetch, unless it is inlined.
[[gnu::always_inline]] inline void prefetch_nodes(const Graph& graph,
                                                  std::span<const Node* const> upcoming) {
  const auto prefetch = []<class T>(const T& object) __attribute__((always_inline)) {
    for (size_t byte = 0; byte < sizeof(T); byte += cache_line_bytes) {
      __builtin_prefetch(reinterpret_cast<const std::byte*>(&object) + byte);
    }
  };
  if (upcoming.size() <= 4) {
    return;
  }

  prefetch(*upcoming[4]);

  __builtin_prefetch(upcoming[3]->inputs.data());
  __builtin_prefetch(upcoming[3]->outputs.data());
  __builtin_prefetch(upcoming[3]->fusion.get());

  for (const auto* values : {&upcoming[2]->inputs, &upcoming[2]->outputs}) {
    for (const ValueId value : *values) {
      if (value != no_value) {
        prefetch(graph.values[value]);
      }
    }
  }

  for (const ValueId input : upcoming[1]->inputs) {
    if (const Tensor* constant = graph.constant(input)) {
      __builtin_prefetch(constant->storage().data());
    }
  }
}

}  // namespace stridewise::graph
