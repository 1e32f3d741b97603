#pragma once

#include <optional>
#include <string>

#include "graph/operators/planner.h"
#include "stridewise/conv.h"

namespace stridewise::graph {

/// Gives `options` one border that does the work of the node's fused Pad and of its own padding,
/// which holds `own_fill` if that is known. If there is no such border, it says why.
std::optional<std::string> merge_fused_pad(const NodePlanner& planner,
                                           const std::optional<Scalar>& own_fill,
                                           ConvOptions& options);

}  // namespace stridewise::graph
