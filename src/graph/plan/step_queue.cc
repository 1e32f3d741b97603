#include "graph/plan/step_queue.h"

#include <thread>

#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "stridewise/runtime.h"

namespace stridewise::graph {

void QueuedStep::try_complete() {
  if (is_started.exchange(true)) {
    return;
  }
  try {
    step.make_complete();
  } catch (...) {
    failure = std::current_exception();
  }
  is_complete = true;
}

Step QueuedStep::take() {
  try_complete();
  while (!is_complete) {
    std::this_thread::yield();
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
  return std::move(step);
}

QueuedStep* StepQueue::push(Step step) {
  std::atomic<QueuedStep*>& link = entries_.empty() ? first_ : entries_.back().next;
  return link = &entries_.emplace_back(std::move(step));
}

void StepQueue::help() {
  const TightBuffers tight;
  for (const std::atomic<QueuedStep*>* link = &first_; !is_closed_;) {
    if (QueuedStep* const entry = *link) {
      entry->try_complete();
      link = &entry->next;
    } else {
      std::this_thread::yield();
    }
  }
}

void StepQueue::serve(FunctionRef<void()> plan) {
  const int threads = num_threads();
  std::atomic<bool> has_planner = false;
  std::exception_ptr failure;

  // Whichever task starts first plans, since one thread may run both in any order.
  parallel_for(2, threads, [&](int64_t /*task*/, int /*worker*/) {
    const ThreadLimit limit(threads);
    if (has_planner.exchange(true)) {
      help();
      return;
    }
    try {
      plan();
    } catch (...) {
      failure = std::current_exception();
    }
    is_closed_ = true;
  });
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace stridewise::graph
