#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/computation.h"
#include "ops/tensor_spec.h"

namespace stridewise {

struct ConvSpecs {
  TensorSpec x;
  TensorSpec out;
  std::optional<TensorSpec> residual = std::nullopt;

  bool operator==(const ConvSpecs&) const = default;
};

/// The address of each tensor's element (0, 0, ...).
struct ConvOperands {
  static ConvOperands of(const View& x, const MutableView& out, const View* residual = nullptr) {
    return {static_cast<const std::byte*>(x.data()), static_cast<std::byte*>(out.data()),
            residual != nullptr ? static_cast<const std::byte*>(residual->data()) : nullptr};
  }

  /// A step's, whose first input is the data and whose second is any residual.
  static ConvOperands of(const Operands& step, bool has_residual) {
    ConvOperands addresses =
        of(step.inputs[0], step.outputs[0], has_residual ? &step.inputs[1] : nullptr);
    addresses.neighbours = step.neighbours;
    return addresses;
  }

  const std::byte* x;
  std::byte* out;
  const std::byte* residual;
  Neighbours neighbours = {};
  const float* gate = nullptr;  ///< `[image][channel]`, for a layer that is gated.
};

/// Everything decided and nothing computed. Many threads may run one plan, each with its scratch.
class ConvPlan : public WeightReader {
 public:
  virtual ~ConvPlan() = default;

  virtual std::string_view name() const = 0;
  virtual int64_t scratch_bytes() const = 0;

  /// `scratch` starts a cache line, and the output overlaps no other operand. Allocates nothing,
  /// unless it meets rare numbers that need another algorithm, or must pack bulky weights again.
  virtual void run(const ConvOperands& operands, std::byte* scratch) const = 0;

  double estimated_cycles = 0;  ///< For one core, if it was chosen for those.
};

class EmptyPlan final : public ConvPlan {
 public:
  std::string_view name() const override { return "empty"; }
  int64_t scratch_bytes() const override { return 0; }
  void run(const ConvOperands& /*operands*/, std::byte* /*scratch*/) const override {}
};

}  // namespace stridewise
