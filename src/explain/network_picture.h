#pragma once

#include <string>
#include <vector>

#include "explain/dataflow.h"
#include "graph/plan/plan.h"

namespace stridewise::explain {

/// An SVG of the graph, on one page however long it is, above the arena of `plan`.
std::string network_picture(const std::vector<std::string>& captions, const Dataflow& flow,
                            const graph::Plan& plan);

}  // namespace stridewise::explain
