// Turns a picture into what a model's input takes.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pixel_scale.h"
#include "stridewise/model.h"
#include "stridewise/tensor.h"

namespace stridewise::cli {

/// A pixel becomes `(range * value / white - mean) / deviation`. Whatever is unset has no effect.
struct ImageOptions {
  bool operator==(const ImageOptions&) const = default;

  // A size is a height and a width, or one number.
  std::vector<int64_t> size;    ///< To stretch it to, for a model that leaves the size open.
  std::vector<int64_t> resize;  ///< To scale it to before a crop. One number is the shorter side.
  std::vector<int64_t> crop;    ///< Of the part to keep, in the centre.

  std::optional<double> range;    ///< By default 1, or 255 for a uint8 input.
  std::vector<double> mean;       ///< One for all channels, or one for each.
  std::vector<double> deviation;  ///< Likewise.
};

struct FittedImage {
  Tensor tensor;
  PixelScale scale;

  /// Its height and width, unless the model dictated both.
  std::optional<Dims> chosen_size;
};

/// Gives `image`, as formats/image.h describes it, the size, channels, layout and type of `port`.
FittedImage fit_image(const Tensor& image, const Port& port, const ImageOptions& options);

}  // namespace stridewise::cli
