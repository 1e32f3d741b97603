// The best classes of a classifier's output.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stridewise/tensor.h"

namespace stridewise::cli {

/// A line with the score, index and label of each of the `count` best classes, and a blank line
/// between the items of a batch. The scores are the first output that can be [classes] or
/// [batch, classes], ignoring axes of size 1.
std::string rank_classes(const std::vector<Tensor>& outputs, int64_t count,
                         const std::optional<std::vector<std::string>>& labels);

}  // namespace stridewise::cli
