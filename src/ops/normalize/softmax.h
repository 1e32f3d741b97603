#pragma once

#include <optional>

#include "ops/normalize/rows.h"
#include "ops/reduce/totals.h"

namespace stridewise {

struct SoftmaxOptions {
  int64_t axis = -1;
  bool logarithm = false;
};

class SoftmaxPlan {
 public:
  SoftmaxPlan(const TensorSpec& x, const SoftmaxOptions& options, const TensorSpec& out);

  int64_t scratch_bytes() const;
  void run(Place x, Place out, std::byte* scratch) const;
  void run(const Operands& operands) const {
    run(operands.inputs[0], operands.outputs[0], operands.scratch);
  }

 private:
  // A short axis across contiguous rows, such as the classes of a row-major map.
  struct Columns {
    TileWalk starts;
    kernels::SoftmaxColumns layout;
  };

  static std::optional<Columns> find_columns(const TensorSpec& x, int64_t axis,
                                             const TensorSpec& out);

  AxisSet axes_;
  bool logarithm_;
  std::optional<ContiguousRows> rows_;
  std::optional<Columns> columns_;

  // For every other case.
  TotalsPlan peaks_;
  TotalsPlan sums_;
  MapPlan finish_;
};

}  // namespace stridewise
