// Seeded random choices, and random views.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include "stridewise/stridewise.h"
#include "support/guarded.h"

namespace stridewise::testing {

/// A view that keeps its guarded storage alive.
struct GuardedView : MutableView {
  GuardedBytes owner;
};

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  /// From `lowest` to `highest`, both included.
  int64_t between(int64_t lowest, int64_t highest) {
    return lowest + static_cast<int64_t>(engine_() % (highest - lowest + 1));
  }

  bool one_in(int64_t count) { return between(1, count) == 1; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  PadMode pad_mode();

  /// Any bit pattern of the type.
  Scalar element(DType dtype);

  /// A view over random bytes: row-major, channels-last, or permuted, gapped, reversed and
  /// unaligned at will. Only an input may also be broadcast.
  GuardedView input(const Dims& shape, DType dtype) { return view(shape, dtype, true); }
  GuardedView output(const Dims& shape, DType dtype) { return view(shape, dtype, false); }

  /// Sets the elements to numbers from -1 to 1.
  void fill_uniform(const MutableView& view);

 private:
  Dims strides(const Dims& shape, bool may_broadcast);
  GuardedView view(const Dims& shape, DType dtype, bool may_broadcast);

  std::mt19937_64 engine_;
};

}  // namespace stridewise::testing
