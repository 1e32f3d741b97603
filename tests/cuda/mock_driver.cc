#include "cuda/mock_driver.h"

#include <cuda.h>

#include <algorithm>

namespace {

MockCuda state;

cudaError_t keep(cudaError_t error) {
  return state.last_error = error;
}

// A call that needs a context starts that of GPU 0 if the thread has none.
cudaError_t use(int device = std::max(state.current_context, 0)) {
  state.current_context = device;
  state.has_context.at(device) = true;
  return cudaSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

MockCuda* mock_cuda() {
  return &state;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = state.current_context < 0
                 ? nullptr
                 : reinterpret_cast<CUcontext>(&state.has_context.at(state.current_context));
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  const auto* flag = reinterpret_cast<const bool*>(context);
  state.current_context = flag == nullptr ? -1 : static_cast<int>(flag - state.has_context.data());
  return CUDA_SUCCESS;
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = state.last_error;
  state.last_error = cudaSuccess;
  return error;
}

const char* cudaGetErrorString(cudaError_t /*error*/) {
  return "mock error";
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 2;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = std::max(state.current_context, 0);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return device < 2 ? use(device) : keep(cudaErrorInvalidDevice);
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  *memory = &state;
  use();
  return bytes <= 1024 ? cudaSuccess : keep(cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void* /*memory*/) {
  return use();
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* /*attributes*/,
                                     const void* /*address*/) {
  return use();
}

cudaError_t cudaMemcpyAsync(void* /*destination*/, const void* /*source*/, size_t /*bytes*/,
                            cudaMemcpyKind /*kind*/, cudaStream_t /*stream*/) {
  return use();
}

cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) {
  return use();
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
