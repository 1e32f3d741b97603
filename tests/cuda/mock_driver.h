// A stand-in for CUDA's runtime and driver, with two GPUs. It follows their documented rules on
// when a context starts and an error is kept, and does no work.

#pragma once

#include <cuda_runtime_api.h>

#include <array>

struct MockCuda {
  std::array<bool, 2> has_context = {};
  int current_context = -1;
  cudaError_t last_error = cudaSuccess;
};

extern "C" MockCuda* mock_cuda();
