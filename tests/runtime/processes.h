// Ways to test what threads and `fork` do without hanging the test run.

#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "runtime/function_ref.h"

namespace stridewise {

/// Only a hang takes this long.
inline constexpr std::chrono::seconds patience{60};

/// Waits for `condition` to hold, and returns whether it came to.
inline bool eventually(FunctionRef<bool()> condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

/// Whether `check` returns true in a forked child.
inline bool holds_in_child(FunctionRef<bool()> check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(patience.count());
    [&]() noexcept { _exit(check() ? 0 : 1); }();
  }

  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace stridewise
