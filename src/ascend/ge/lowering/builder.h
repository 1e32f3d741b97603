// The engine's words that lowering uses.

#pragma once

#include "ascend/engine/builder.h"
#include "ascend/engine/services.h"

namespace stridewise::graph_mode {

using ascend::as_list;
using ascend::Builder;
using graph::Attributes;
using graph::Integers;
using graph::no_value;
using graph::Op;
using graph::ValueId;

}  // namespace stridewise::graph_mode
