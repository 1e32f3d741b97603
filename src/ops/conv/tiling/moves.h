// What it costs to move one element between a tensor and scratch.

#pragma once

#include <cstdint>

#include "runtime/machine.h"

namespace stridewise {

/// For a copy that writes `run` adjacent elements at a time, and reads them `step` apart.
double copy_cycles(const Rates& rates, int64_t element_bytes, int64_t run, int64_t step = 1);

/// For a copy between planes, whose rows have `pixels` that lie `step` apart, and interleaved
/// `channels`.
double transposition_cycles(const Rates& rates, int64_t element_bytes, int64_t pixels,
                            int64_t channels, int64_t step = 1);

}  // namespace stridewise
