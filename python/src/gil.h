#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace stridewise::python {

/// Lets other Python threads run for as long as it lives.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Before 3.14, an interpreter that is shutting down ends a daemon thread here by unwinding
      // its stack, which would abort the process. Wait for the exit instead, as 3.14 does.
      while (true) {
        pause();
      }
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Runs `body`, which must touch no Python object, while other Python threads run.
template <class Body>
auto without_gil(const Body& body) {
  const ReleasedGil released;
  return body();
}

}  // namespace stridewise::python
