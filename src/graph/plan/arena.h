#pragma once

#include "graph/plan/plan.h"

namespace stridewise::graph {

/// Gives each temporary and each step's scratch a place in the arena, and sets its size. Two share
/// bytes only if no step lies in both their lives, or if that step works in place. A life ends when
/// the last view of it is read. For several threads it may take twice the room, to keep each core
/// on its own cache lines.
void lay_out_arena(Plan& plan);

}  // namespace stridewise::graph
