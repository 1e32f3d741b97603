// Facts about a network's steps, for both its tables and its picture.

#pragma once

#include <string>
#include <vector>

#include "explain/grid.h"
#include "graph/plan/plan.h"
#include "stridewise/model.h"

namespace stridewise::explain {

/// As in "float32[?, 4]".
std::string partial_type_and_shape(const OutputInfo& tensor);

/// What a step reads and writes. Constants are left out, since most are packed into another form.
double bytes_moved(const graph::Plan& plan, const graph::PlannedStep& step);

/// Whether a step does the work of several of the file's nodes.
bool is_fused(const graph::PlannedStep& step);

/// The operators of those nodes, where the step has kept them.
std::vector<std::string> replaced_operators(const graph::PlannedStep& step);

/// The steps during which a part of the arena is in use.
struct Life {
  graph::StorageId storage;
  Interval steps;
};

std::vector<Life> arena_lives(const graph::Plan& plan);

inline bool is_scratch(const graph::Plan& plan, const Life& life) {
  return plan.steps[life.steps.first].scratch == life.storage;
}

}  // namespace stridewise::explain
