// Process-wide settings and facts.

#pragma once

#include <functional>
#include <string_view>

#include "stridewise/export.h"

namespace stridewise {

/// The library's version, as in "1.2.3".
STRIDEWISE_API std::string_view version();

/// The most threads that one call uses, the caller's included. Results do not depend on it.
STRIDEWISE_API int num_threads();

/// Sets that number, from 1 to 1024. Zero restores the default: `STRIDEWISE_NUM_THREADS`, or else
/// what the affinity mask and the cgroup's CPU quota allow.
STRIDEWISE_API void set_num_threads(int count);

/// Lends an application's threads. It calls `work(0)` to `work(count - 1)`, once each, and returns
/// when they have. Any threads and any order will do, the caller's included, since no call waits
/// for one that has not started. It must not throw, and is called by every thread that uses the
/// library.
using ThreadPoolFunction = std::function<void(int count, const std::function<void(int)>& work)>;

/// From now on, runs parallel work through `pool` and starts no threads. `num_threads()` still caps
/// `count`. An empty function restores the library's own threads. Calls under way keep the old one.
STRIDEWISE_API void set_thread_pool(ThreadPoolFunction pool);

/// While this lives, the calls of the thread that made it use `pool`, unless that is empty. The
/// pool must outlive the scope.
class STRIDEWISE_API ThreadPoolScope {
 public:
  explicit ThreadPoolScope(const ThreadPoolFunction& pool);
  explicit ThreadPoolScope(ThreadPoolFunction&& pool) = delete;
  ~ThreadPoolScope();
  ThreadPoolScope(const ThreadPoolScope&) = delete;
  ThreadPoolScope& operator=(const ThreadPoolScope&) = delete;

 private:
  const ThreadPoolFunction* previous_;
};

/// The instruction set in use: "avx512", "avx2", "sse4" or "neon". `STRIDEWISE_MAX_ISA` caps it.
STRIDEWISE_API std::string_view instruction_set();

/// Returns to the system the freed buffers, 256 MiB at most, that are kept to spare page faults.
STRIDEWISE_API void release_cached_memory();

}  // namespace stridewise
