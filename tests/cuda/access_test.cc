// How the work is done, which only the emulator can see.

#include "cuda/emulator.h"
#include "cuda/gpu_twin.h"
#include "cuda/portable.h"
#include "support/checks.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

template <class Call>
EmulatedWork work_of(const Call& call) {
  take_emulated_work();
  call();
  return take_emulated_work();
}

Tensor ones(const Dims& shape, DType dtype, Layout layout = Layout::row_major) {
  return copy_to(gpu, Tensor::full(shape, 1, dtype), layout);
}

TEST(CudaAccess, APadIsOneLaunchAndDoesNotWait) {
  const Tensor x = ones({2, 3, 9, 9}, DType::float32);
  const EmulatedWork work = work_of([&] { pad(x, {1, 1, 2, 2}, {.mode = PadMode::symmetric}); });

  EXPECT_THAT(work.launches, SizeIs(1));
  EXPECT_THAT(work.copies, IsEmpty());
  EXPECT_EQ(work.waits, 0);
}

TEST(CudaAccess, AlignedRowsMoveSixteenBytesAtATime) {
  const Tensor x = ones({2, 24, 5, 5}, DType::float16, Layout::channels_last);

  const EmulatedWork filled = work_of([&] { pad(x, {0, 0, 1, 1}); });
  EXPECT_THAT(filled.loads, ElementsAre(Pair(16, 2 * 3 * 5 * 5)));
  EXPECT_THAT(filled.stores, ElementsAre(Pair(16, 2 * 3 * 7 * 7)));

  const EmulatedWork mirrored = work_of([&] { pad(x, {0, 0, 1, 1}, {.mode = PadMode::reflect}); });
  EXPECT_THAT(mirrored.loads, ElementsAre(Pair(16, 2 * 3 * 7 * 7)));
}

TEST(CudaAccess, OddRowsAreStillStoredSixteenBytesAtATime) {
  const Tensor x = ones({5, 7, 7}, DType::float32);

  // 405 elements are 101 chunks and one more.
  EXPECT_THAT(work_of([&] { pad(x, {0, 1, 1}); }).stores, ElementsAre(Pair(4, 1), Pair(16, 101)));
}

TEST(CudaAccess, MisalignedBytesAreLoadedAsWords) {
  const Tensor x = ones(1600, DType::uint8);

  // Only the chunks at the two ends go byte by byte.
  EXPECT_THAT(work_of([&] { pad(x, {{5, 11}}); }).loads, ElementsAre(Pair(1, 16), Pair(4, 99 * 5)));
}

TEST(CudaAccess, TheEmulatorRefusesAMisalignedAccess) {
  const Tensor x = ones(8, DType::int64);
  EXPECT_REFUSED(cuda::load<uint64_t>(x.storage().data() + 4, 0), "misaligned access of 8 bytes");
}

TEST(CudaAccess, WorkGoesToTheInnermostScopesStream) {
  const Tensor x = ones(4, DType::float32);
  auto* const outer = reinterpret_cast<CUstream_st*>(0x100);
  auto* const inner = reinterpret_cast<CUstream_st*>(0x200);

  const EmulatedWork work = work_of([&] {
    {
      const CudaStreamScope outer_scope(outer);
      {
        const CudaStreamScope inner_scope(inner);
        pad(x, 1);
      }
      copy(x);
      copy_to(Device::cpu(), x);
    }
    pad(x, 1);
  });
  EXPECT_THAT(work.launches, ElementsAre(inner, outer, nullptr));
  EXPECT_THAT(work.copies, ElementsAre(outer));
}

TEST(CudaAccess, TensorsLaidOutAlikeCrossAsTheyAre) {
  const Tensor x = Tensor::full({2, 3, 4, 5}, 1, DType::float32, Layout::channels_last);
  const EmulatedWork work = work_of([&] { copy_to(gpu, x, Layout::channels_last); });

  EXPECT_THAT(work.launches, IsEmpty());
  EXPECT_THAT(work.copies, SizeIs(1));
  EXPECT_EQ(work.waits, 1);
}

}  // namespace
}  // namespace stridewise::testing
