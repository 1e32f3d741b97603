// How a job's scratch is shared out among the workers of a `parallel_for`.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "runtime/memory.h"

namespace stridewise {

/// The shares lie well apart. A prefetcher runs many strides past the end of one, and would take
/// from the next worker the lines that it is writing.
class WorkerScratch {
 public:
  WorkerScratch() = default;

  WorkerScratch(int workers, Wide bytes_each) {
    if (!narrow((bytes_each + most_gap + cache_line_bytes) * workers)) {
      fail("the working memory would not fit in 64 bits");
    }
    if (workers > 0 && bytes_each > 0) {
      // A larger share is read with longer strides.
      const int64_t rounded = round_up(bytes_each, cache_line_bytes);
      spacing_ = rounded + std::clamp(rounded, least_gap, most_gap);
      bytes_ = (workers - 1) * spacing_ + rounded;
    }
  }

  int64_t bytes() const { return bytes_; }

  /// Starts on a cache line, if `scratch` does.
  template <class T = std::byte>
  T* share(std::byte* scratch, int worker) const {
    return reinterpret_cast<T*>(scratch + worker * spacing_);
  }

 private:
  static constexpr int64_t least_gap = 4 << 10;
  static constexpr int64_t most_gap = 64 << 10;

  int64_t spacing_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace stridewise
