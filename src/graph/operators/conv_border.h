#pragma once

#include <optional>

#include "graph/operators/operator.h"
#include "stridewise/conv.h"

namespace stridewise::graph {

/// Gives `options` one border that does the work of the node's fused Pad and of its own padding,
/// which holds `own_fill`. Throws if there is none, or if it is unknown for want of `own_fill`.
void merge_fused_pad(const NodePlanner& planner, const TensorSpec& w,
                     const std::optional<Scalar>& own_fill, ConvOptions& options);

}  // namespace stridewise::graph
