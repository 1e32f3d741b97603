#pragma once

#include <mutex>

namespace stridewise {

/// A mutex that `fork` waits for, so that a child never inherits it locked by a thread that the
/// child does not have. Hold only one at a time: `fork` takes them all, in no particular order.
class ForkSafeMutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;

  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

}  // namespace stridewise
