// One row times a matrix, which is what a classifier does to a single image.
//
// Each weight is used once, so the time is that of reading the matrix. After a Relu half of the row
// or more is zero, and the constant weights that only zeros would multiply are never read.

#pragma once

#include <memory>

#include "ops/gemm/algorithm.h"
#include "ops/gemm/panels.h"

namespace stridewise {

PanelFormat vector_product_format(int64_t columns, const Machine& machine);

/// For a problem that `vector_gemm` accepts. Without weights in that format, it reads `b`.
std::unique_ptr<GemmPlan> plan_vector_product(const GemmProblem& problem,
                                              std::shared_ptr<const PackedPanels> weights,
                                              int threads);

}  // namespace stridewise
