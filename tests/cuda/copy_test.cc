// Strided copies on a GPU, and between one and the CPU.

#include "cuda/gpu_twin.h"
#include "support/checks.h"
#include "support/pad_case.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

void check_copies(uint64_t seed, bool from_gpu, bool to_gpu) {
  Random random(seed);
  for (int trial = 0; trial < 500; ++trial) {
    const Dims shape =
        random.one_in(2) ? small_shape(random)
                         : Dims{random.between(1, 2), random.between(1, 70), random.between(1, 70)};
    const GuardedView x = random.input(shape, any_size_dtype(random));
    const GuardedView out = random.output(shape, x.dtype());
    const std::vector<std::byte> before = storage_of(out);
    const GpuTwin x_twin(x);
    const GpuTwin out_twin(out);

    copy_into(to_gpu ? out_twin.view() : out, from_gpu ? x_twin.view() : x);
    if (to_gpu) {
      out_twin.copy_back();
    }
    ASSERT_TRUE(wrote_exactly(out, x, before)) << describe(x);
  }
}

TEST(CudaCopy, BetweenAnyLayoutsOnTheGpu) {
  check_copies(1, true, true);
}

TEST(CudaCopy, BetweenAnyLayoutsFromTheCpu) {
  check_copies(2, false, true);
}

TEST(CudaCopy, BetweenAnyLayoutsToTheCpu) {
  check_copies(3, true, false);
}

TEST(CudaCopy, OfATransposeStaysOnTheDevice) {
  const Tensor x = copy_to(gpu, Tensor::of<float>({1, 2, 3, 4, 5, 6}).reshape({2, 3}));
  const Tensor y = copy(x.permute({1, 0}));

  EXPECT_EQ(y.device(), gpu);
  EXPECT_TRUE(y.is_contiguous());
  EXPECT_THAT(to_vector<float>(y), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST(CudaCopy, OfASingleNumber) {
  const Tensor x = copy_to(gpu, Tensor::full({}, 2.5));
  EXPECT_THAT(to_vector<float>(copy(x)), ElementsAre(2.5));
}

TEST(CudaCopy, LeavesTheSpareHalfOfANewTensorsLastByteZero) {
  const Tensor x = copy_to(gpu, Tensor::full(4, -6, DType::float4_e2m1));
  const Tensor y = copy(x.slice(0, {1, 4}));

  const View bytes(gpu, y.storage(), DType::uint8, 2);
  EXPECT_THAT(to_vector<uint8_t>(bytes), ElementsAre(0xFF, 0x0F));
}

}  // namespace
}  // namespace stridewise::testing
