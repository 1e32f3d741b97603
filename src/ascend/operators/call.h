// Phase 1 of an operator: a `Call` takes the client's tensors as operands, composes a plan over
// them, and becomes an executor. It never sees any data.

#pragma once

#include <utility>

#include "ascend/meta/executor.h"
#include "ascend/operators/operand.h"
#include "ascend/operators/program.h"
#include "core/dtype.h"
#include "ops/compose/composer.h"

namespace stridewise::ascend::operators {

using OptionalOperand = std::optional<Operand>;

class Call : public Composer {
 public:
  /// Runs `plan` on a new call, and hands the executor to the client.
  static aclnnStatus phase_one(std::string_view name, uint64_t* workspace_size,
                               aclOpExecutor** executor, FunctionRef<void(Call&)> plan) noexcept;

  /// Starts the next tensor parameter, to which `bind` then adds members. These come first.
  void add_parameter(Access access) { parameters_.push_back({access, {}}); }

  /// One that `may_change` is an input until `update` is called for it.
  Operand bind(const aclTensor& tensor, DType dtype, std::string_view name,
               bool may_change = false);

  /// Says that no step uses this tensor of the client's, so that its address does not matter.
  void leave_alone(const OptionalOperand& operand);

  /// See `Program::works_in_place`.
  void allow_in_place() { program_.works_in_place = true; }

  /// Makes the launch queue nothing, and need no workspace even in checked mode.
  void do_nothing() { has_work_ = false; }

  template <class... Inputs>
  void add_map(const MapPlan& plan, const Placeholder& out, const Inputs&... inputs) {
    add_step(plan, {inputs...}, {out});
  }

  /// Checks the shape of `out`, and converts `result` to it. No other step may write `out`.
  void set(const Operand& out, const Placeholder& result);

  /// The same for a tensor that `may_change`.
  void update(const Operand& state, const Placeholder& result);

  /// A tensor of rank 0.
  Placeholder constant(const Scalar& value) { return scalar(value, value.dtype()); }

  /// The parameter `value` as an element of `tensor`, whose type must hold it if it is an integer.
  Placeholder element_of(const Operand& tensor, const Scalar& value) {
    return with_context("value", [&] { return scalar(value, tensor.dtype); });
  }

  /// `input` itself if it has this type, and otherwise a converted copy.
  Operand input_as(DType dtype, const Operand& input);

  /// `out` itself if it has this type, and otherwise a stand-in that is converted to it at the end.
  Operand output_as(DType dtype, const Operand& out);

 private:
  DeviceRange& range_of(const Operand& operand);
  Executor make_executor();

  std::vector<TensorParameter> parameters_;
  Program program_;
  std::vector<std::pair<Operand, Operand>> stand_ins_;
  bool has_work_ = true;
};

}  // namespace stridewise::ascend::operators
