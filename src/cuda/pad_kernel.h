#pragma once

#include <cuda_runtime_api.h>

#include "cuda/pad_job.h"

namespace stridewise::cuda {

/// Queues the job on the current GPU.
cudaError_t launch_pad_kernel(const AnyPadJob& job, cudaStream_t stream);

}  // namespace stridewise::cuda
