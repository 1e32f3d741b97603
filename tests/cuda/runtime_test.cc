// What the back end leaves behind in the calling thread, on a mock of CUDA.

#include <gmock/gmock.h>

#include "cuda/backend.h"
#include "cuda/mock_driver.h"
#include "cuda/pad_kernel.h"
#include "stridewise/error.h"

namespace stridewise::cuda {

cudaError_t launch_pad_kernel(const AnyPadJob& /*job*/, cudaStream_t /*stream*/) {
  return cudaSuccess;
}

namespace {

using ::testing::ElementsAre;

TEST(CudaRuntime, StartsNoContextOnAGpuThatItDoesNotUse) {
  *mock_cuda() = {};
  allocate(Device::cuda(1), 16).reset();
  wait(Device::cuda(1));
  EXPECT_THAT(mock_cuda()->has_context, ElementsAre(false, true));
  EXPECT_EQ(mock_cuda()->current_context, -1);
}

TEST(CudaRuntime, GivesTheThreadItsOwnGpuBack) {
  *mock_cuda() = {};
  cudaSetDevice(1);
  wait(Device::cuda(0));
  EXPECT_EQ(mock_cuda()->current_context, 1);
}

TEST(CudaRuntime, LeavesNoErrorForTheApplicationToFind) {
  *mock_cuda() = {};
  EXPECT_THROW(allocate(Device::cuda(0), 1 << 20), Error);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_THROW(wait(Device::cuda(2)), Error);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

}  // namespace
}  // namespace stridewise::cuda
