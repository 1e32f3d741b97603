// Work on PyTorch's tensors runs on PyTorch's threads. Both pools spin between jobs, so with two
// of them each library would take the cores from the other whenever layers alternate.

#pragma once

#include "array.h"
#include "gil.h"
#include "stridewise/runtime.h"

namespace stridewise::python {

/// PyTorch's team of OpenMP threads. It is empty if there is none that is safe to use.
const ThreadPoolFunction& torch_thread_pool();

/// Runs `body` without the GIL, on the threads that suit the framework of its tensors.
template <class Body>
auto compute(Framework framework, const Body& body) {
  if (framework != Framework::torch) {
    return without_gil(body);
  }
  const ThreadPoolScope scope(torch_thread_pool());
  return without_gil(body);
}

}  // namespace stridewise::python
