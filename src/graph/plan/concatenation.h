// In-place concatenation: the parts are written where they belong, so that nothing is copied.
//
// A part is planned before the shape of the whole is known, and its strides depend on that. So the
// nodes from the first part on are planned twice, and their draft only tells the plan these slots.

#pragma once

#include <unordered_map>

#include "graph/plan/plan.h"

namespace stridewise::graph {

/// A value's place in the outermost concatenation that holds it, whose strides it takes.
struct ConcatSlot {
  ValueId whole;
  TensorSpec whole_spec;
  int64_t offset;
};

/// Has an entry for each value that shares its storage, the wholes included.
using ConcatSlots = std::unordered_map<ValueId, ConcatSlot>;

/// `draft` was planned without slots.
ConcatSlots find_concat_slots(const Plan& draft);

/// Whether the step is a concatenation whose parts all lie in its output already.
bool is_joined_already(const PlannedStep& step);

}  // namespace stridewise::graph
