// Non-maximum suppression: of the boxes that a detector proposes for one object, keeps the best.

#pragma once

#include <cstdint>
#include <optional>

#include "stridewise/tensor.h"

namespace stridewise {

enum class BoxFormat : uint8_t {
  corners,          ///< y1, x1, y2, x2, for either pair of opposite corners.
  center_and_size,  ///< x, y, width, height.
};

struct SuppressionOptions {
  BoxFormat format = BoxFormat::corners;
  int64_t most_per_class = 0;

  /// A box goes if its intersection over union with a better one is above this.
  float iou_threshold = 0;

  /// A box goes unless its score is above this.
  std::optional<float> score_threshold{};
};

/// `boxes` is `[images, count, 4]` and `scores` is `[images, classes, count]`, both float32. The
/// result has a row (image, class, box) of int64 for each box that is kept, by image, then by
/// class, then from the best score down. Of equal scores the first is better, and NaN is the worst.
Tensor suppress_boxes(const View& boxes, const View& scores, const SuppressionOptions& options);

}  // namespace stridewise
