// Fits weights to an image, whose channel count its user should not have to know.

#pragma once

#include <cstdint>
#include <optional>

#include "stridewise/tensor.h"

namespace stridewise::cli {

struct ConvOperands {
  Tensor x;
  Tensor w;
  std::optional<Tensor> bias;
  int64_t groups = 1;
};

/// For operands of one type whose `x` is an image. A single kernel, [R, S] or [1, 1, R, S], is
/// applied to each colour and lets alpha through. Weights that take just the colours leave alpha
/// out. Anything else is returned as it came.
ConvOperands fit_to_image(ConvOperands operands);

}  // namespace stridewise::cli
