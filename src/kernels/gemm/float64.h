// One panel of float64 columns times a block of lines, through tables of offsets as in float.h.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

struct DoublePanel {
  const double* input;
  const int64_t* line_offsets;
  int64_t lines;
  const int64_t* depth_offsets;
  int64_t depth;

  /// `[depth][columns]`, in whole vectors.
  const double* weights;
  int64_t columns;

  /// The products are added to whole vectors of these.
  double* sums;
  const int64_t* sum_offsets;
};

struct DoubleKernels {
  template <Isa>
  static const DoubleKernels& compiled_for();

  int64_t lanes;
  int64_t max_columns;
  void (*multiply)(const DoublePanel& panel);
};

}  // namespace stridewise::kernels
