// A product's constant right operand, as the floating-point kernels read it.

#pragma once

#include "ops/gemm/algorithm.h"
#include "ops/gemm/panels.h"

namespace stridewise {

struct PackedColumns : PackedPanels {
  PackedColumns(const GemmWeights& source, const PanelFormat& format)
      : PackedPanels(source.by_column().read(), source.bias, format) {}
};

}  // namespace stridewise
