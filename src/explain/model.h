#pragma once

#include <span>

#include "graph/plan/plan.h"
#include "stridewise/explain.h"
#include "stridewise/model.h"

namespace stridewise::explain {

/// `plan` was made for `inputs`, and gives the outputs that `outputs` declare.
Explanation explain_plan(const graph::Plan& plan, const Model::Inputs& inputs,
                         std::span<const Port> outputs);

}  // namespace stridewise::explain
