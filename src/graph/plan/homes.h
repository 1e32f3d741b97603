// Lets the parts of a concatenation be written where they belong, so that nothing is copied.
//
// A part is planned before the shape of the whole is known, and its strides depend on that. So a
// graph with concatenations is planned twice, and the draft only tells the second plan these homes.

#pragma once

#include <unordered_map>

#include "graph/plan/plan.h"

namespace stridewise::graph {

/// A value's place in the outermost concatenation that holds it, whose strides it takes.
struct Home {
  ValueId whole;
  TensorSpec whole_spec;
  int64_t offset;
};

/// Has an entry for each value that shares its storage, the wholes included.
using Homes = std::unordered_map<ValueId, Home>;

/// `draft` was planned without homes.
Homes find_homes(const Plan& draft);

/// Whether the step is a concatenation whose parts all lie in its output already.
bool is_joined_already(const PlannedStep& step);

}  // namespace stridewise::graph
