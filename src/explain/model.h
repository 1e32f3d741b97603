#pragma once

#include <span>

#include "graph/run/preview.h"
#include "stridewise/explain.h"
#include "stridewise/model.h"

namespace stridewise::explain {

/// The preview is of a program with these ports.
Explanation explain_preview(const graph::Preview& preview, std::span<const Port> inputs,
                            std::span<const Port> outputs);

}  // namespace stridewise::explain
