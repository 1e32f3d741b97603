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

  static constexpr auto no_task = [](int64_t /*index*/, int /*worker*/) {};

  struct Job {
    Task task;
    uint64_t float_mode;
    int threads;
  };

  // One thread's mailbox and share of the tasks. Seat 0 is the caller's. Each line that moves
  // between cores delays a job by up to 200 ns, so all of it is on one. An invitation publishes it.
  struct alignas(cache_line_bytes) Seat {
    std::atomic<State> state = State::idle;
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
    Job job = {no_task, 0, 0};
  };
  static_assert(sizeof(Seat) == cache_line_bytes);

  int add_seats(int wanted) noexcept;
  void serve(int worker) noexcept;
  void run_tasks(const Job& job, int worker) noexcept;

  std::array<std::unique_ptr<Seat>, max_threads> seats_;
  int seat_count_ = 0;
  alignas(cache_line_bytes) std::atomic<bool> busy_ = false;
};

}  // namespace stridewise
