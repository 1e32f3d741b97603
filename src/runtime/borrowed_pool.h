// The threads behind `parallel_for` once an application has lent its own.

#pragma once

#include <cstdint>

#include "runtime/parallel.h"

namespace stridewise {

/// Runs the job, unless no pool is lent; returns whether it did.
bool run_on_borrowed_pool(int64_t count, int threads, Task task);

}  // namespace stridewise
