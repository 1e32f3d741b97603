// What takes a real GPU to see.

#include <cuda_runtime_api.h>

#include "cuda/gpu_twin.h"
#include "support/checks.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

// A capture records the work of one stream without running it, and fails if a call waits.
TEST(CudaStream, APadIsOneKernelOnTheCallersStream) {
  const Tensor x = copy_to(gpu, Tensor::of<float>({1, 2}));
  const Tensor out = copy_to(gpu, Tensor::full(4, -1));
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);

  {
    const CudaStreamScope scope(stream);
    cudaGraph_t graph = nullptr;
    ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    pad_into(out, x, 1, {.value = 9});
    ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);

    size_t nodes = 0;
    cudaGraphGetNodes(graph, nullptr, &nodes);
    EXPECT_EQ(nodes, 1);
    EXPECT_THAT(to_vector<float>(out), ElementsAre(-1, -1, -1, -1));

    cudaGraphExec_t executable = nullptr;
    ASSERT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
    ASSERT_EQ(cudaGraphLaunch(executable, stream), cudaSuccess);
    EXPECT_THAT(to_vector<float>(out), ElementsAre(9, 1, 2, 9));

    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
  }
  cudaStreamDestroy(stream);
}

TEST(CudaMemory, RunningOutIsAnErrorThatLeavesTheGpuUsable) {
  EXPECT_REFUSED(Tensor::empty_on(gpu, int64_t{1} << 45), "cuda:0 cannot allocate");
  EXPECT_THAT(to_vector<float>(pad(copy_to(gpu, Tensor::of<float>({1})), 1)), ElementsAre(0, 1, 0));
}

}  // namespace
}  // namespace stridewise::testing
