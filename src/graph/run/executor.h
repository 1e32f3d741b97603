// Runs plans, in memory that is kept from one run to the next.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/plan/plan.h"
#include "runtime/fork_safe_mutex.h"
#include "runtime/memory.h"

namespace stridewise::graph {

/// All that one run needs of its own. It only grows, so a run like an earlier one allocates
/// nothing.
class Executor {
 public:
  /// In the graph's order. The caller fills this in before each run.
  std::vector<View>& inputs() { return inputs_; }

  /// If `profile` is given, it gains an entry per step.
  std::vector<Tensor> run(const Plan& plan, std::vector<LayerProfile>* profile = nullptr);

  /// `outputs` have been checked. If a step throws, they are untouched.
  void run_into(const Plan& plan, std::span<const MutableView> outputs);

  /// Lets go of the caller's tensors.
  void forget_operands();

 private:
  void reserve(int64_t bytes);
  void run_steps(const Plan& plan, std::vector<LayerProfile>* profile);
  void run_step(const Plan& plan, const PlannedStep& planned);
  MutableView view_at(const Plan& plan, const Location& location) const;

  MutableView left_out_{std::span<std::byte>(), DType::float32, 0};
  Buffer arena_;
  int64_t arena_bytes_ = 0;
  std::vector<View> inputs_;
  std::vector<MutableView> outputs_;  // Row-major.
  std::vector<View> step_inputs_;
  std::vector<MutableView> step_outputs_;
};

/// Has as many executors as there have been runs at once.
class ExecutorPool {
 public:
  struct GiveBack {
    void operator()(Executor* executor) const;
    ExecutorPool* pool;
  };
  using Loan = std::unique_ptr<Executor, GiveBack>;

  Loan borrow();

 private:
  ForkSafeMutex mutex_;
  std::vector<std::unique_ptr<Executor>> all_;
  std::vector<Executor*> idle_;
};

}  // namespace stridewise::graph
