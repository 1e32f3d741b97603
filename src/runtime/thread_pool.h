// The threads behind `parallel_for`.
//
// Each thread starts on its own contiguous share of the tasks, so that from one call to the next it
// meets data that is still in its cache, and then helps with the others' shares. The caller works
// too, and never waits for a thread that has not started: a sleeping or descheduled worker costs
// only its help.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "runtime/memory.h"
#include "runtime/parallel.h"

namespace stridewise {

/// Threads start when a job first needs them and never end, so a pool that has run a job must not
/// be destroyed.
class ThreadPool {
 public:
  /// Runs the job, unless another one is running; returns whether it did.
  bool try_run(int64_t count, int threads, Task task);

 private:
  enum class State : int { idle, asleep, invited, working };

  // One thread's mailbox and share of the tasks. Seat 0 is the caller's.
  struct Seat {
    alignas(cache_line_bytes) std::atomic<State> state = State::idle;
    alignas(cache_line_bytes) std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  int add_seats(int wanted) noexcept;
  void serve(int worker) noexcept;
  void run_tasks(int worker) noexcept;

  std::atomic<bool> busy_ = false;
  std::array<std::unique_ptr<Seat>, max_threads> seats_;
  int seat_count_ = 0;

  // The job. An invitation publishes it.
  const Task* task_ = nullptr;
  int threads_ = 0;
  uint64_t float_mode_ = 0;
};

}  // namespace stridewise
