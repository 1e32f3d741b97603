// One lock guards all of the runtime's books. Nothing computes, copies, waits or runs the client's
// code while holding it. Unless it says otherwise, every function of the runtime expects it held.

#pragma once

#include <condition_variable>
#include <cstdint>

#include "runtime/function_ref.h"

namespace stridewise::ascend {

class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  static bool is_held_by_this_thread();
};

/// Lets go of the lock for a scope.
class Unlocked {
 public:
  Unlocked();
  ~Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
};

inline constexpr int32_t for_ever = -1;

class Signal {
 public:
  void notify() { condition_.notify_all(); }

  /// Lets go of the lock until `holds`, and returns false if the time runs out first.
  bool wait_until(FunctionRef<bool()> holds, int32_t milliseconds = for_ever);

 private:
  std::condition_variable condition_;
};

/// Notified whenever a stream or a callback gets further.
Signal& progress_signal();

/// The one `T`. It is never destroyed, since the client's static destructors may call the runtime.
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

}  // namespace stridewise::ascend
