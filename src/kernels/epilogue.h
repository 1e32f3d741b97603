#pragma once

#include <cstdint>

#include "stridewise/activation.h"

namespace stridewise::kernels {

/// What a convolution kernel does to finished float32 sums between its registers and its result.
struct Epilogue {
  /// For a result that starts so many elements further on.
  Epilogue moved_by(int64_t offset) const {
    return {residual != nullptr ? residual + offset : nullptr, activation, activates_first, rounds};
  }

  /// The residual if it goes before the activation, or after it. Otherwise null.
  const float* early_residual() const { return activates_first ? nullptr : residual; }
  const float* late_residual() const { return activates_first ? residual : nullptr; }

  const float* residual = nullptr;  ///< Laid out like the result, and added to it.
  Activation activation = {};
  bool activates_first = false;  ///< Otherwise the activation sees the residual too.

  /// Whether the result holds bfloat16, which its offsets then count. Its lanes must be filters,
  /// and the machine must be one that `rounds_activations`.
  bool rounds = false;
};

}  // namespace stridewise::kernels
