#pragma once

#include <optional>

#include "kernels/reduce/softmax.h"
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
  // A short axis, such as the classes of a map or of a list of boxes. Each lane takes one softmax.
  struct Columns {
    static std::optional<Columns> find(const TensorSpec& x, int64_t axis, const TensorSpec& out);

    bool are_adjacent() const;
    void run(Place x, Place out, int64_t count) const;

    TileWalk starts;
    int64_t length;
    int64_t x_stride;  // Along the axis.
    int64_t out_stride;
    RowConverter mover{DType::float32, DType::float32};
  };

  AxisSet axes_;
  bool logarithm_;
  std::optional<Columns> columns_;
  std::optional<ContiguousRows> rows_;

  // For every other case.
  TotalsPlan peaks_;
  TotalsPlan sums_;
  MapPlan finish_;
};

}  // namespace stridewise
