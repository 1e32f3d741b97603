// Running on an NVIDIA GPU. This header needs none of CUDA's.

#pragma once

#include "stridewise/export.h"

/// What `cudaStream_t` and `CUstream` point to.
struct CUstream_st;  // NOLINT(readability-identifier-naming)

namespace stridewise {

/// How many GPUs can be used: none without a driver, or in a build without `STRIDEWISE_CUDA`.
STRIDEWISE_API int cuda_device_count();

/// While it lives, this thread's pads and copies on a GPU are queued on `stream`, which belongs to
/// that GPU. Outside any scope they go to the legacy default stream. Scopes nest.
class STRIDEWISE_API CudaStreamScope {
 public:
  explicit CudaStreamScope(CUstream_st* stream);
  ~CudaStreamScope();

  CudaStreamScope(const CudaStreamScope&) = delete;
  CudaStreamScope& operator=(const CudaStreamScope&) = delete;

 private:
  CUstream_st* outer_;
};

}  // namespace stridewise
