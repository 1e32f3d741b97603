// Which processors the pool's threads run on.

#pragma once

#include <pthread.h>
#include <sched.h>

#include <array>

namespace stridewise {

class ProcessorSet {
 public:
  /// Those of the calling thread, unless OpenMP has bound it. With `OMP_PROC_BIND` set, merely
  /// importing PyTorch confines the main thread to one core, which is meant to spread a team out
  /// and not to shrink the process. The set is then all of OpenMP's places.
  static ProcessorSet for_workers();

  /// At least 1.
  int count() const;

  void confine(pthread_t thread) const;

 private:
  // One cpu_set_t holds 1024 processors, and the calls fail on a kernel that is built for more.
  std::array<cpu_set_t, 8> mask_{};
};

}  // namespace stridewise
