// Reductions. An output has the shape `axes.collapse(x.shape)` or `axes.remove(x.shape)`.

#pragma once

#include <optional>
#include <span>

#include "ops/computation.h"
#include "ops/elementwise/map.h"
#include "ops/reduce/totals.h"

namespace stridewise {

enum class Reduction : uint8_t {
  sum,
  mean,
  maximum,
  minimum,
  product,
  l1,
  l2,
  sum_of_squares,
  log_sum,
  log_sum_exp,
};

/// Integer results are exact but for wrapping around, unless they take a root or a logarithm.
class ReducePlan {
 public:
  ReducePlan(Reduction reduction, const TensorSpec& x, AxisSet axes, const TensorSpec& out);

  int64_t scratch_bytes() const;
  void run(Place x, Place out, std::byte* scratch) const;
  void run(const Operands& operands) const {
    run(operands.inputs[0], operands.outputs[0], operands.scratch);
  }

 private:
  std::optional<TotalsPlan> peaks_;  ///< For a sum of exponentials to be taken around.
  TotalsPlan totals_;
  MapPlan finish_;
};

struct ArgReduceOptions {
  int64_t axis = 0;
  bool finds_minimum = false;
  bool prefers_last = false;  ///< Among equals.
};

/// Finds where along an axis the extreme lies, as int64. NaN is more extreme than any number.
class ArgReducePlan {
 public:
  ArgReducePlan(const TensorSpec& x, const ArgReduceOptions& options, const TensorSpec& out);

  void run(Place x, Place out) const;
  void run(const Operands& operands) const { run(operands.inputs[0], operands.outputs[0]); }

 private:
  // For types without a kernel: whether many lines go forward together, or each is searched alone.
  bool is_side_by_side() const;

  template <class T>
  void search_side_by_side(Place first, std::span<int64_t> found) const;

  template <class T>
  int64_t search(Place line) const;

  void search_vectors(Place x, Place out) const;

  ArgReduceOptions options_;
  DType compute_;
  RowConverter converter_;
  int64_t length_;
  int64_t stride_;
  TileWalk lines_;
  bool uses_kernel_;
  RowConverter writer_;  // Of the indices.
};

}  // namespace stridewise
