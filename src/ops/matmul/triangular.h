#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

struct TriangleOptions {
  bool is_upper = false;
  bool has_unit_diagonal = false;  ///< It is then not read.
};

/// The `x` of `a @ x = b`, in float64. Only one triangle of `a` is read, and batches broadcast.
Placeholder solve_triangular(Composer& composer, const Placeholder& a, const Placeholder& b,
                             const TriangleOptions& options);

}  // namespace stridewise
