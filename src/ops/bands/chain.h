// Runs a chain of layers over one band of rows at a time, so that the tensors between them never
// leave a core's own cache.
//
// Bands are independent tasks: a row that two of them need is computed by both. They do not depend
// on the thread count, and so neither do the results.

#pragma once

#include <memory>
#include <span>

#include "ops/bands/row_layer.h"

namespace stridewise {

/// Each layer reads the output of the one before, and only the last may have a residual.
using Chain = std::span<const RowLayer>;

struct Banding {
  int64_t bands = 0;             ///< Per image.
  double saved_nanoseconds = 0;  ///< Against running the layers one by one.
};

/// Saves nothing if the chain is better left alone.
Banding choose_bands(Chain chain);

/// For no more bands than the last output has rows.
std::unique_ptr<ConvPlan> plan_bands(Chain chain, int64_t bands);

}  // namespace stridewise
