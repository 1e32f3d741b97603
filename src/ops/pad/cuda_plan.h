// Restates a pad for the GPU's kernel. cuda/pad_job.h explains chunks and runs.

#pragma once

#include <cstdint>

#include "cuda/pad_job.h"
#include "stridewise/pad.h"

namespace stridewise {

/// Tests lower these, so that small tensors take the paths of large ones.
struct CudaThresholds {
  /// The most that a job with 32-bit indices may count. A mirror's period is twice its size, and a
  /// divisor may not use the top bit.
  int64_t narrow_index = (int64_t{1} << 30) - 1;

  /// About how many threads a large GPU holds. Only when there are more slots does one take
  /// several.
  int64_t resident_threads = int64_t{1} << 18;
};

/// The arguments are as for `PadPlan`.
cuda::AnyPadJob plan_cuda_pad(const View& x, const MutableView& out, const Pads& pads, PadMode mode,
                              const Scalar& fill, const CudaThresholds& thresholds = {});

}  // namespace stridewise
