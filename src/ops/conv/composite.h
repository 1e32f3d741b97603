#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "ops/conv/plan.h"

namespace stridewise {

/// Runs plans that each write their own part of the output, from the same input.
class CompositePlan final : public ConvPlan {
 public:
  /// `name` outlives the plan.
  explicit CompositePlan(std::string_view name) : name_(name) {}

  /// The part starts so many bytes into the output and the residual.
  void add(std::unique_ptr<ConvPlan> plan, int64_t output_bytes, int64_t residual_bytes) {
    scratch_bytes_ = std::max(scratch_bytes_, plan->scratch_bytes());
    parts_.push_back({std::move(plan), output_bytes, residual_bytes});
  }

  /// Something that the parts refer to.
  void keep(std::shared_ptr<const void> owned) { owned_ = std::move(owned); }

  std::string_view name() const override { return name_; }
  int64_t scratch_bytes() const override { return scratch_bytes_; }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    for (const Part& part : parts_) {
      part.plan->run(
          {operands.x, operands.out + part.output_bytes, operands.residual + part.residual_bytes},
          scratch);
    }
  }

 private:
  struct Part {
    std::unique_ptr<ConvPlan> plan;
    int64_t output_bytes;
    int64_t residual_bytes;
  };

  std::string_view name_;
  std::shared_ptr<const void> owned_;
  std::vector<Part> parts_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace stridewise
