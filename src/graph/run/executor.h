// Runs plans, in memory that is kept from one run to the next.

#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "graph/plan/plan.h"
#include "graph/run/frame.h"
#include "graph/run/profile.h"
#include "runtime/fork_safe_mutex.h"
#include "runtime/memory.h"

namespace stridewise::graph {

/// All that one run needs of its own. It only grows, so a run like an earlier one allocates
/// nothing.
class Executor {
 public:
  /// In the stage's order. The caller fills this in before each plan.
  std::vector<View>& inputs() { return inputs_; }

  /// Either may be null. They must live until `forget_run`.
  void begin_run(const RunOptions* options, Profile* profile);

  Profile* profile() const { return profile_; }

  /// Gives the caller a chance to end the run.
  void before_step() const;

  /// For the graph that lies inside `depth` others.
  Frame& frame(int depth) { return frames_[depth]; }

  std::vector<Tensor> run(const Plan& plan);

  /// Leaves the outputs in these slots.
  void run_into(const Plan& plan, Frame& frame, std::span<const int> slots);

  /// `outputs` have been checked. If a step throws, they are untouched.
  void run_into(const Plan& plan, std::span<const MutableView> outputs);

  /// Lets go of all that is the caller's.
  void forget_run();

 private:
  void reserve(int64_t bytes);
  void run_steps(const Plan& plan);
  void run_step(const Plan& plan, const PlannedStep& planned);
  MutableView view_at(const Plan& plan, const Location& location) const;

  const RunOptions* options_ = nullptr;
  Profile* profile_ = nullptr;
  Buffer arena_;
  int64_t arena_bytes_ = 0;
  std::array<Frame, max_nesting + 1> frames_;
  std::vector<View> inputs_;
  std::vector<MutableView> outputs_;  // Laid out as planned.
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
