#pragma once

#include <string>
#include <vector>

#include "stridewise/model.h"

namespace stridewise::cli {

/// A row for each layer, with its time, share of the whole and speed, and a last one for the sum.
std::string layer_table(const std::vector<LayerProfile>& layers);

}  // namespace stridewise::cli
