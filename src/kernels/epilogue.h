#pragma once

#include <cstdint>

#include "stridewise/activation.h"

namespace stridewise::kernels {

/// What a convolution kernel does to finished float32 sums between its registers and its result.
struct Epilogue {
  /// For a result that starts so many floats further on.
  Epilogue moved_by(int64_t offset) const {
    return {residual != nullptr ? residual + offset : nullptr, activation};
  }

  const float* residual = nullptr;  ///< Laid out like the result, and added to it.
  Activation activation = {};
};

}  // namespace stridewise::kernels
