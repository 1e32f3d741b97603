#include "runtime/borrowed_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "runtime/float_mode.h"
#include "runtime/fork_safe_mutex.h"
#include "runtime/memory.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

using SharedPool = std::shared_ptr<const ThreadPoolFunction>;

struct Loan {
  ForkSafeMutex mutex;
  SharedPool pool;
};

// Spares every other application the lock.
std::atomic<bool> was_ever_lent = false;

// A pool may deadlock if it is entered from one of its own threads.
thread_local bool is_in_task = false;

thread_local const ThreadPoolFunction* scoped_pool = nullptr;

// As in our own pool, a worker takes neighbouring tasks first, whose data it has in its cache.
// Beyond so many workers, some share a stretch.
constexpr int most_stretches = 64;

struct alignas(cache_line_bytes) TaskStretch {
  std::atomic<int64_t> next;
  int64_t end;
};

// Never destroyed, since the application's pool may be gone by then.
Loan& loan() {
  static auto* const instance = new Loan;
  return *instance;
}

SharedPool borrowed_pool() {
  if (!was_ever_lent) {
    return nullptr;
  }
  const std::lock_guard lock(loan().mutex);
  return loan().pool;
}

}  // namespace

void set_thread_pool(ThreadPoolFunction pool) {
  // Declared first, so that the old pool's destructor runs outside the lock.
  SharedPool other = pool ? std::make_shared<const ThreadPoolFunction>(std::move(pool)) : nullptr;
  const std::lock_guard lock(loan().mutex);
  loan().pool.swap(other);
  was_ever_lent = true;
}

ThreadPoolScope::ThreadPoolScope(const ThreadPoolFunction& pool) : previous_(scoped_pool) {
  scoped_pool = pool ? &pool : previous_;
}

ThreadPoolScope::~ThreadPoolScope() {
  scoped_pool = previous_;
}

bool run_on_borrowed_pool(int64_t count, int threads, Task task) {
  const SharedPool lent = borrowed_pool();
  const ThreadPoolFunction* const pool = scoped_pool != nullptr ? scoped_pool : lent.get();
  if (pool == nullptr && !is_in_task) {
    return false;
  }

  const int stretch_count = std::min(threads, most_stretches);
  std::array<TaskStretch, most_stretches> stretches;
  for (int index = 0; index < stretch_count; ++index) {
    stretches[index].next = first_task_of(index, count, stretch_count);
    stretches[index].end = first_task_of(index + 1, count, stretch_count);
  }

  const uint64_t callers_mode = float_mode();
  const auto work = [&](int worker) {
    const uint64_t own_mode = float_mode();
    const bool was_in_task = std::exchange(is_in_task, true);
    set_float_mode(callers_mode);
    for (int turn = 0; turn < stretch_count; ++turn) {
      TaskStretch& stretch = stretches[(worker + turn) % stretch_count];
      for (int64_t index = stretch.next++; index < stretch.end; index = stretch.next++) {
        task(index, worker);
      }
    }
    set_float_mode(own_mode);
    is_in_task = was_in_task;
  };

  if (!is_in_task) {
    // A reference fits inside the std::function, which then allocates nothing.
    (*pool)(threads, std::cref(work));
  }

  // Whatever is left, as it is when a pool that is shutting down drops its work.
  work(0);
  return true;
}

}  // namespace stridewise
