#pragma once

#include <cmath>
#include <span>

#include "stridewise/tensor.h"

namespace stridewise {

/// Whether a float32 tensor without gaps is free of infinities and NaN.
inline bool all_finite(const Tensor& dense) {
  // Without an early exit, the compiler can use vectors.
  int faults = 0;
  for (const float value : std::span(static_cast<const float*>(dense.data()), dense.size())) {
    faults |= std::isfinite(value) ? 0 : 1;
  }
  return faults == 0;
}

}  // namespace stridewise
