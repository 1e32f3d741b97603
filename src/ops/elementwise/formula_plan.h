#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ops/elementwise/formula.h"
#include "ops/elementwise/map.h"

namespace stridewise {

/// Applies a formula to tensors that broadcast to the output's shape. A part of it that is much
/// smaller than the rest, as in `x / sqrt(variances)`, is computed beforehand and only once.
class FormulaPlan {
 public:
  FormulaPlan(const std::shared_ptr<const Formula>& formula, std::span<const TensorSpec> inputs,
              const TensorSpec& out);

  int64_t scratch_bytes() const { return scratch_bytes_; }

  /// The output overlaps no input, unless the two are the very same view.
  void run(const Operands& operands) const;

 private:
  struct Pass {
    MapPlan plan;
    std::vector<Formula::Term> operands;  // Inputs, and the results of earlier passes.
  };

  std::vector<Pass> passes_;
  std::array<int64_t, Formula::max_operations> offsets_{};  // Of those results in scratch.
  std::vector<int> results_;                                // The last operation of each pass.
  int64_t scratch_bytes_ = 0;
};

}  // namespace stridewise
