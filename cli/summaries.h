// What a network's outputs hold, in brief.

#pragma once

#include <string>
#include <vector>

#include "explain/json.h"
#include "stridewise/model.h"
#include "stridewise/tensor.h"

namespace stridewise::cli {

/// Each output's name, type and shape, and then its values if they are few, or else their range.
std::string summary_text(const std::vector<Port>& ports, const std::vector<Tensor>& outputs);

/// The same for a program, which gets the range always, and the values of any likely vector.
explain::Json summary_json(const std::vector<Port>& ports, const std::vector<Tensor>& outputs);

}  // namespace stridewise::cli
