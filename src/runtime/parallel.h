// The only way in which the library uses threads.

#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/function_ref.h"

namespace stridewise {

inline constexpr int max_threads = 1024;

/// `worker` is below the thread count and belongs to one thread for the whole job, so it can index
/// scratch memory.
using Task = FunctionRef<void(int64_t task, int worker)>;

/// How many threads are worth using on a job that would take one thread about this many
/// nanoseconds: 1 for a tiny job, and never more than `num_threads()`.
int threads_for(double nanoseconds);

/// While this lives, `num_threads()` is `count` on the calling thread. Zero changes nothing.
class ThreadLimit {
 public:
  explicit ThreadLimit(int count);
  ~ThreadLimit();
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  int previous_;
};

/// Where a worker's share of the tasks starts. It takes them in order, and then helps the others.
constexpr int64_t first_task_of(int worker, int64_t count, int threads) {
  return count / threads * worker + std::min<int64_t>(worker, count % threads);
}

/// Runs tasks 0 to `count - 1` on at most `threads` threads, the caller among them, and returns
/// when all are done. Every task sees the caller's floating-point mode. Tasks must not throw:
/// whatever can fail belongs before the first write to an output.
///
/// Any thread may call this at any time, from inside a task too. While the pool is busy, other
/// callers run their tasks themselves.
void parallel_for(int64_t count, int threads, Task task);

}  // namespace stridewise
