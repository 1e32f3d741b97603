// The kernels whose lanes are filters, for a machine that `has_tile_products`.

#pragma once

#include "kernels/gemm/float.h"
#include "kernels/gemm/integer.h"

namespace stridewise::kernels {

struct AmxKernels {
  template <Isa>
  static const AmxKernels& compiled_for();

  /// Only `across_filters`, and without window sums.
  IntegerKernelSet bytes;

  /// It takes subnormals for zeros, and rounds otherwise than the other kernels.
  GemmKernel bfloat16;
};

}  // namespace stridewise::kernels
