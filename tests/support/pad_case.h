// A random pad from a random view into another, with the reference's result.

#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "support/random.h"

namespace stridewise::testing {

DType any_dtype(Random& random);

/// One type of each size, which is all that the kernels see.
DType any_size_dtype(Random& random);

/// A shape of any rank, now and then empty, and a limit on pads that keeps the result small too.
Dims small_shape(Random& random);
int64_t widest_small_pad(const Dims& shape);

struct PadCase {
  PadCase(Random& random, const Dims& shape, DType dtype, int64_t widest_pad);

  /// Whether `out` now holds the result, and the rest of its storage what it did.
  ::testing::AssertionResult is_done() const;

  PadOptions options;
  Pads pads;
  GuardedView x;
  Tensor expected;
  GuardedView out;
  std::vector<std::byte> before;
};

}  // namespace stridewise::testing
