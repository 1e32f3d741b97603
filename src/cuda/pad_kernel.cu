#include "cuda/pad_kernel.h"
#include "cuda/pad_thread.h"

namespace stridewise::cuda {
namespace {

// A grid constant is read where it lies. Any other argument that is indexed by a variable would
// first be copied to each thread's stack.
template <class Thread, class Index>
__global__ void pad_kernel(const __grid_constant__ PadJob<Index> job) {
  Thread::run(job, blockIdx.x, threadIdx.x);
}

template <class Thread, class Index>
cudaError_t launch(PadJob<Index> job, cudaStream_t stream) {
  void* arguments[] = {&job};
  return cudaLaunchKernel(pad_kernel<Thread, Index>, job.block_count, threads_per_block, arguments,
                          0, stream);
}

}  // namespace

cudaError_t launch_pad_kernel(const AnyPadJob& job, cudaStream_t stream) {
  cudaError_t status = cudaSuccess;
  with_pad_thread(job, [&](auto thread, const auto& typed_job) {
    status = launch<decltype(thread)>(typed_job, stream);
  });
  return status;
}

}  // namespace stridewise::cuda
