// Runs a chain of layers over one band of rows at a time, so that the tensors between them never
// leave a core's own cache.
//
// Bands are independent tasks: a row that two of them need is computed by both. They do not depend
// on the thread count, and so neither do the results.

#pragma once

#include <array>
#include <memory>
#include <span>

#include "ops/bands/row_layer.h"
#include "runtime/machine.h"

namespace stridewise {

/// Each layer reads the output of the one before, and only the last may have a residual.
using Chain = std::span<const RowLayer>;

/// Each window in a chain widens the bands before it, so longer chains would not pay.
inline constexpr size_t longest_chain = 6;

/// What the layers of a chain do to give some rows of one image.
class Band {
 public:
  /// Band `index` of `count` that are as even as can be.
  Band(Chain chain, int64_t index, int64_t count);

  struct Rows {
    int64_t first;
    int64_t count;
  };

  Rows input(size_t layer) const { return layers_[layer].input; }
  Rows output(size_t layer) const { return layers_[layer].output; }

  /// The tensors between the layers have no gaps, and the outer two lie as the wholes do.
  LayerPart part(size_t layer) const;

 private:
  struct Reach {
    Rows input;
    Rows output;
    Padding padding;
  };

  Chain chain_;
  std::array<Reach, longest_chain> layers_;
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
