// Runs a chain of layers over one band of rows at a time, so that the tensors between them never
// leave a core's own cache.
//
// Bands are independent tasks: a row that two of them need is computed by both. They do not depend
// on the thread count, and so neither do the results.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ops/bands/row_layer.h"
#include "runtime/machine.h"

namespace stridewise {

/// Each layer reads the output of the one before, and only the last may have a residual.
using Chain = std::span<const RowLayer>;

/// What the layers of a chain do to give some rows of one image.
struct Band {
  /// Band `index` of `count` that are as even as can be.
  Band(Chain chain, int64_t index, int64_t count);

  int64_t first_input_row;
  int64_t first_output_row;

  /// One per layer. The tensors between them have no gaps, and the outer two lie as the wholes do.
  std::vector<LayerPart> parts;
};

struct Banding {
  int64_t bands = 0;        ///< Per image.
  double saved_cycles = 0;  ///< Against running the layers one by one.
};

/// Whether a layer has a tensor that is too large to stay in cache. Others need not be chained.
bool spills(const ConvSpecs& specs, const Machine& machine = active_machine());

/// Saves nothing if the chain is better left alone. It gives up once the saving cannot be more than
/// `to_beat`, and then reports no more than that.
Banding choose_bands(Chain chain, const Machine& machine = active_machine(), double to_beat = 0);

/// For no more bands than the last output has rows.
std::unique_ptr<ConvPlan> plan_bands(Chain chain, int64_t bands);

}  // namespace stridewise
