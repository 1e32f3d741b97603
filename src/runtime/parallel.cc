#include "runtime/parallel.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <memory>

#include "core/fail.h"
#include "runtime/borrowed_pool.h"
#include "runtime/environment.h"
#include "runtime/thread_pool.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

// Handing work to a spinning thread and waiting for it costs about half a microsecond. Waking a
// sleeping one costs the caller several, but only the first job of a series pays that.
constexpr double least_nanoseconds_per_thread = 2000;

// Zero until it is set or first needed.
std::atomic<int> thread_count = 0;

// Zero unless a `ThreadLimit` is in force.
thread_local int thread_limit = 0;

// The pool is never destroyed, so exit does not wait for its threads.
std::atomic<ThreadPool*> shared_pool = nullptr;

int default_thread_count() {
  const auto text = environment_variable("STRIDEWISE_NUM_THREADS");
  if (!text) {
    return std::min(available_processors(), max_threads);
  }

  int count = 0;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, count).ptr != end || count < 1 || count > max_threads) {
    fail("STRIDEWISE_NUM_THREADS must be a whole number from 1 to ", max_threads, ", got '", *text,
         "'");
  }
  return count;
}

// A forked child has none of the pool's threads, so it abandons the pool and starts another.
[[gnu::constructor]] void abandon_pool_on_fork() {
  pthread_atfork(nullptr, nullptr, [] { shared_pool = nullptr; });
}

ThreadPool& pool() {
  ThreadPool* current = shared_pool;
  if (current == nullptr) {
    auto fresh = std::make_unique<ThreadPool>();
    if (shared_pool.compare_exchange_strong(current, fresh.get())) {
      current = fresh.release();
    }
  }
  return *current;
}

}  // namespace

ThreadLimit::ThreadLimit(int count) : previous_(thread_limit) {
  thread_limit = count > 0 ? count : previous_;
}

ThreadLimit::~ThreadLimit() {
  thread_limit = previous_;
}

int num_threads() {
  if (thread_limit > 0) {
    return thread_limit;
  }

  int count = thread_count.load(std::memory_order_relaxed);
  if (count == 0) {
    const int fallback = default_thread_count();
    return thread_count.compare_exchange_strong(count, fallback) ? fallback : count;
  }
  return count;
}

void set_num_threads(int count) {
  if (count < 0 || count > max_threads) {
    fail("set_num_threads: count must be from 1 to ", max_threads, ", or 0 for the default; got ",
         count);
  }
  thread_count = count;
}

int threads_for(double nanoseconds) {
  // Unlike std::clamp, this order turns NaN into 1.
  const double worthwhile = std::max(1.0, nanoseconds / least_nanoseconds_per_thread);
  return static_cast<int>(std::min<double>(worthwhile, num_threads()));
}

void parallel_for(int64_t count, int threads, Task task) {
  const auto usable = static_cast<int>(std::min<int64_t>({count, threads, max_threads}));
  if (usable > 1 &&
      (run_on_borrowed_pool(count, usable, task) || pool().try_run(count, usable, task))) {
    return;
  }

  for (int64_t index = 0; index < count; ++index) {
    task(index, 0);
  }
}

}  // namespace stridewise
