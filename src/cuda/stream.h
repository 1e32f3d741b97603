#pragma once

#include "stridewise/cuda.h"

namespace stridewise::cuda {

/// The stream of this thread's innermost `CudaStreamScope`, or null for the legacy default one.
CUstream_st* current_stream();

}  // namespace stridewise::cuda
