// Steps that a second thread completes while the first goes on to later nodes.
//
// Shapes must be found in order, but no node waits for the algorithm or the tiles of an earlier
// one.

#pragma once

#include <atomic>
#include <deque>
#include <exception>

#include "graph/operators/planner.h"
#include "runtime/function_ref.h"

namespace stridewise::graph {

struct QueuedStep {
  explicit QueuedStep(Step incomplete) : step(std::move(incomplete)) {}

  /// Completes the step, unless the other thread has. Throws whatever that threw.
  Step take();

  /// Does nothing if either thread has started.
  void try_complete();

  /// For a step that will not be taken.
  void cancel() { is_started = true; }

  Step step;
  std::exception_ptr failure;
  std::atomic<bool> is_started = false;
  std::atomic<bool> is_complete = false;
  std::atomic<QueuedStep*> next = nullptr;
};

class StepQueue {
 public:
  /// Calls `plan`, which alone may push and take. If a second thread is free, it completes steps
  /// meanwhile, in order.
  void serve(FunctionRef<void()> plan);

  /// The result lives as long as the queue.
  QueuedStep* push(Step step);

 private:
  void help();

  std::deque<QueuedStep> entries_;
  std::atomic<QueuedStep*> first_ = nullptr;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace stridewise::graph
