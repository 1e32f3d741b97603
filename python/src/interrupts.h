// Lets Ctrl-C end a run, which otherwise never returns to the interpreter.

#pragma once

#include <nanobind/nanobind.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>

namespace stridewise::python {

/// For `RunOptions::before_step`, in a run that has released the GIL. It throws what a signal's
/// handler raises, or what `poll` does, which is None or a function that outlives the run.
class SignalCheck {
 public:
  explicit SignalCheck(nanobind::handle poll) : poll_(poll) {}

  void operator()() {
    if (Clock::now() < next_) {
      return;
    }

    // Handlers run only in the main thread.
    if (syscall(SYS_gettid) == getpid()) {
      const nanobind::gil_scoped_acquire gil;
      if (PyErr_CheckSignals() != 0) {
        throw nanobind::python_error();
      }
    }
    if (!poll_.is_none()) {
      const nanobind::gil_scoped_acquire gil;
      poll_();
    }
    next_ = Clock::now() + interval;
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Taking the GIL from a busy thread costs 5 ms.
  static constexpr std::chrono::milliseconds interval{100};

  nanobind::handle poll_;
  Clock::time_point next_ = Clock::now() + interval;
};

}  // namespace stridewise::python
