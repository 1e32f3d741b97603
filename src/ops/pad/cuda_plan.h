// Restates a pad for the GPU's kernel. cuda/pad_job.h explains chunks and runs.

#pragma once

#include <cstdint>

#include "cuda/pad_job.h"
#include "stridewise/pad.h"

namespace stridewise {

/// The most that a job with 32-bit indices may count. A mirror's period is twice its size, and a
/// divisor may not use the top bit.
inline constexpr int64_t narrow_index_limit = (int64_t{1} << 30) - 1;

/// The arguments are as for `PadPlan`. Tests lower `narrow_limit`, to reach the 64-bit kernels with
/// small tensors.
cuda::AnyPadJob plan_cuda_pad(const View& x, const MutableView& out, const Pads& pads, PadMode mode,
                              const Scalar& fill, int64_t narrow_limit = narrow_index_limit);

}  // namespace stridewise
