// Takes a kernel's results from scratch to memory past the caches, which spares reading the lines
// that they replace.
//
// It moves one cache line at a time, between the products of later results. All at once, the stores
// would have nothing to hide behind, and gain nothing.

#pragma once

#include <hwy/cache_control.h>

#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

inline constexpr int64_t floats_per_cache_line = 16;

/// For contiguous results that are finished in order.
class Drain {
 public:
  static constexpr bool streams = true;

  HWY_INLINE Drain(const float* results, float* destination)
      : results_(results), destination_(destination), next_(floats_before_a_line()) {}

  /// Says that the results before `end` are finished.
  HWY_INLINE void release(const float* end) { finished_ = end - results_; }

  HWY_INLINE void step() {
    if (has_a_line()) {
      repeat<floats_per_cache_line / float_lanes>([&](int vector) STRIDEWISE_INLINE {
        const int64_t index = next_ + vector * float_lanes;
        hn::Stream(load_lanes(results_ + index), floats, destination_ + index);
      });
      next_ += floats_per_cache_line;
    }
  }

  /// Moves the rest. The lines at the two ends may be shared, and take plain stores.
  HWY_INLINE void finish() {
    while (has_a_line()) {
      step();
    }
    copy(0, HWY_MIN(floats_before_a_line(), finished_));
    copy(HWY_MIN(next_, finished_), finished_);
    hwy::FlushStream();
  }

 private:
  HWY_INLINE int64_t floats_before_a_line() const {
    const uintptr_t floats_to_wrap = -reinterpret_cast<uintptr_t>(destination_) / sizeof(float);
    return static_cast<int64_t>(floats_to_wrap % floats_per_cache_line);
  }

  HWY_INLINE bool has_a_line() const { return next_ + floats_per_cache_line <= finished_; }

  HWY_INLINE void copy(int64_t first, int64_t end) const {
    __builtin_memcpy(destination_ + first, results_ + first, (end - first) * sizeof(float));
  }

  const float* results_;
  float* destination_;
  int64_t next_;
  int64_t finished_ = 0;
};

/// For results that are written where they belong.
struct NoDrain {
  static constexpr bool streams = false;

  HWY_INLINE void release(const float* /*end*/) {}
  HWY_INLINE void step() {}
};

}  // namespace
}  // namespace stridewise::kernels
