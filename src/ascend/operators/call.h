// Phase 1 of an operator: a `Call` takes the client's tensors as operands, collects steps on them,
// and becomes an executor. It never sees any data.

#pragma once

#include <utility>

#include "ascend/meta/executor.h"
#include "ascend/operators/program.h"
#include "core/dtype.h"
#include "ops/elementwise/map.h"

namespace stridewise::ascend::operators {

class Call {
 public:
  /// Runs `plan` on a new call, and hands the executor to the client.
  static aclnnStatus phase_one(std::string_view name, uint64_t* workspace_size,
                               aclOpExecutor** executor, FunctionRef<void(Call&)> plan) noexcept;

  /// Starts the next tensor parameter, to which `bind` then adds members. These come first.
  void add_parameter(Access access) { parameters_.push_back({access, {}}); }
  Operand bind(const aclTensor& tensor, DType dtype, std::string_view name);

  /// Says that no step uses this tensor of the client's, so that its address does not matter.
  void leave_alone(const Operand& operand);

  /// See `Program::works_in_place`.
  void allow_in_place() { program_.works_in_place = true; }

  void add_step(Step step, int64_t scratch_bytes = 0);

  using OperandList = std::initializer_list<std::optional<Operand>>;

  /// The operands are in the plan's order. One that is absent is passed over.
  void add_plan(Computation work, OperandList inputs, OperandList outputs);

  template <class... Inputs>
  void add_map(const MapPlan& plan, const Operand& out, const Inputs&... inputs) {
    add_plan(plan, {inputs...}, {out});
  }

  /// Broadcasts and converts.
  void add_copy(const Operand& out, const Operand& source);

  /// Row-major, or channels-last if `model` is.
  Operand temporary(DType dtype, const Dims& shape, const Operand& model);

  /// A tensor of rank 0.
  Operand constant(const Scalar& value);

  /// `input` itself if it has this type, and otherwise a converted copy.
  Operand input_as(DType dtype, const Operand& input);

  /// `out` itself if it has this type, and otherwise a stand-in that is converted to it at the end.
  Operand output_as(DType dtype, const Operand& out);

 private:
  Executor finish();

  std::vector<TensorParameter> parameters_;
  Program program_;
  std::vector<std::pair<Operand, Operand>> stand_ins_;
};

}  // namespace stridewise::ascend::operators
