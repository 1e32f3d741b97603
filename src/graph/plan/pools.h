#pragma once

#include "graph/plan/plan.h"

namespace stridewise::graph {

/// Has each layer take over the global average pool that reads its output. The steps are complete.
void join_pools(Plan& plan);

}  // namespace stridewise::graph
