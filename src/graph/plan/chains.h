#pragma once

#include "graph/plan/plan.h"

namespace stridewise::graph {

/// Replaces runs of steps with single steps that work on bands of rows, wherever that saves time.
void join_chains(Plan& plan);

}  // namespace stridewise::graph
