// Asks the engine about the outputs of a node that is too little known to be lowered.

#pragma once

#include <vector>

#include "ascend/ge/node.h"

namespace stridewise::graph_mode {

/// The type of each output, and its rank where the inputs' ranks decide that. No size is known.
/// `inputs` describes those that are given, by port.
std::vector<ge::TensorDesc> outline_outputs(const Node& node, const ByName<ge::TensorDesc>& inputs);

}  // namespace stridewise::graph_mode
