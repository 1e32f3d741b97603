// Padding on a GPU, against the reference.

#include "cuda/gpu_twin.h"
#include "ops/pad/cuda_plan.h"
#include "ops/pad/geometry.h"
#include "ops/pad/reference.h"
#include "support/checks.h"
#include "support/pad_case.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

// The parameter is the size of the kernel's indices. A small tensor gets 64 bits, or several steps
// for each thread, only on request.
class CudaPadProperty : public ::testing::TestWithParam<int> {
 protected:
  static void check_pad(Random& random, const Dims& shape, DType dtype, int64_t widest_pad) {
    const PadCase task(random, shape, dtype, widest_pad);
    const GpuTwin x(task.x);
    const GpuTwin out(task.out);

    CudaThresholds thresholds = {.resident_threads = random.pick({1, 30, 1000})};
    if (GetParam() == 64) {
      thresholds.narrow_index = 0;
    }

    if (task.out.size() == 0 || (GetParam() == 32 && random.one_in(2))) {
      pad_into(out.view(), x.view(), task.pads, task.options);
    } else {
      const Scalar fill = fill_element(task.options.mode, task.options.value, dtype);
      cuda::launch(
          gpu, plan_cuda_pad(x.view(), out.view(), task.pads, task.options.mode, fill, thresholds));
    }
    out.copy_back();
    ASSERT_TRUE(task.is_done());
  }
};

INSTANTIATE_TEST_SUITE_P(, CudaPadProperty, ::testing::Values(32, 64),
                         ::testing::PrintToStringParamName());

TEST_P(CudaPadProperty, SmallTensorsOfEveryRankAndType) {
  Random random(GetParam());
  for (int trial = 0; trial < 2000 && !HasFailure(); ++trial) {
    const Dims shape = small_shape(random);
    check_pad(random, shape, any_dtype(random), widest_small_pad(shape));
  }
}

TEST_P(CudaPadProperty, RowsOfEveryLength) {
  Random random(GetParam() + 1);
  for (int trial = 0; trial < 900 && !HasFailure(); ++trial) {
    check_pad(random, {random.between(1, 4), trial % 300 + 1}, any_size_dtype(random), 40);
  }
}

TEST_P(CudaPadProperty, ChunksThatSpanRowsAndPlanes) {
  Random random(GetParam() + 2);
  for (int trial = 0; trial < 1500 && !HasFailure(); ++trial) {
    const Dims shape = {random.between(1, 30), random.between(1, 4), random.between(1, 7)};
    check_pad(random, shape, any_size_dtype(random), 2);
  }
}

TEST_P(CudaPadProperty, TensorsOfManyBlocksAndTiles) {
  Random random(GetParam() + 3);
  for (int trial = 0; trial < 80 && !HasFailure(); ++trial) {
    const Dims shape = random.pick<Dims>({{random.between(20'000, 40'000)},
                                          {random.between(130, 300), random.between(130, 300)},
                                          {3, random.between(3000, 6000)},
                                          {2, random.between(30, 70), 9, random.between(20, 40)}});
    check_pad(random, shape, any_size_dtype(random), 3);
  }
}

TEST(CudaPad, GivesANewTensorOnTheSameDevice) {
  const Tensor x = copy_to(gpu, Tensor::of<int16_t>({1, 2, 3}));
  const Tensor y = pad(x, {{2, 1}}, {.mode = PadMode::reflect});

  EXPECT_EQ(y.device(), gpu);
  EXPECT_TRUE(y.device().is_cuda());
  EXPECT_FALSE(copy_to(Device::cpu(), y).device().is_cuda());
  EXPECT_THAT(to_vector<int16_t>(y), ElementsAre(3, 2, 1, 2, 3, 2));
}

TEST(CudaPad, KeepsChannelsLast) {
  const Tensor x = copy_to(gpu, Tensor::full({2, 3, 4, 5}, 1), Layout::channels_last);
  const PaddedLayout layout = padded_layout(x, {0, 0, 1, 1}, PadMode::constant);

  EXPECT_EQ(layout.shape, (Dims{2, 3, 6, 7}));
  EXPECT_EQ(layout.strides, (Dims{126, 1, 21, 3}));
  EXPECT_EQ(pad(x, {0, 0, 1, 1}).strides(), layout.strides);
}

TEST(CudaPad, PadsAnEmptyTensorThatHasNoMemory) {
  const View x = View::from_device_pointer(gpu, nullptr, DType::int32, {2, 0});
  EXPECT_THAT(to_vector<int32_t>(pad(x, {0, {1, 1}}, {.value = 7})), ElementsAre(7, 7, 7, 7));
}

TEST(CudaPad, RefusesWhatTheCpuRefuses) {
  const Tensor x = copy_to(gpu, Tensor::of<uint8_t>({1, 2, 3, 4}));

  EXPECT_REFUSED(pad(x, {{-3, -2}}), "give a negative size");
  EXPECT_REFUSED(pad(x, {{-4, 1}}, {.mode = PadMode::edge}), "has no element to pad from");
  EXPECT_REFUSED(pad(x, 1, {.value = 256}), "fill value");
  EXPECT_REFUSED(pad_into(x, x, 1), "out must have shape [6]");
  EXPECT_REFUSED(pad_into(x, x.slice(0, {1, 3}), 1), "overlaps x");
  EXPECT_THAT(to_vector<uint8_t>(x), ElementsAre(1, 2, 3, 4));
}

TEST(CudaPad, RefusesAnOutputOnAnotherDevice) {
  const Tensor on_cpu = Tensor::full(4, 0);
  const Tensor on_gpu = copy_to(gpu, on_cpu);

  EXPECT_REFUSED(pad_into(on_cpu, on_gpu, 0), "out must be on x's device, cuda:0, but is on cpu");
  EXPECT_REFUSED(pad_into(on_gpu, on_cpu, 0), "out must be on x's device, cpu, but is on cuda:0");
}

TEST(CudaPad, RefusesMemoryThatIsNotTheGpus) {
  const Tensor on_cpu = Tensor::full(4, 0);
  const Tensor on_gpu = copy_to(gpu, on_cpu);
  const auto mislabelled = MutableView::from_device_pointer(gpu, on_cpu.data(), DType::float32, 4);

  EXPECT_REFUSED(pad(mislabelled, 1), "x is said to be on cuda:0, but its memory is not");
  EXPECT_REFUSED(pad_into(mislabelled, on_gpu, 0), "out is said to be on cuda:0");
  EXPECT_REFUSED(copy(mislabelled), "x is said to be on cuda:0");
  EXPECT_REFUSED(copy_into(mislabelled, on_gpu), "out is said to be on cuda:0");
  EXPECT_REFUSED(Tensor::empty_on(Device::cuda(cuda_device_count()), 4), "cannot be used");
}

// Half-bytes reach the count in the least memory.
TEST(CudaPad, WritesMoreThanTwoToThe31Elements) {
  constexpr int64_t rows = 2050;
  constexpr int64_t columns = (int64_t{1} << 20) + 1;
  Random random(1);
  const Tensor row = copy(random.input({1, columns}, DType::float4_e2m1));
  const Tensor row_on_gpu = copy_to(gpu, row);
  const PadOptions options = {.value = 1.5};

  const Tensor y = pad(row_on_gpu.broadcast_to({rows, columns}), {{0, 1}, {3, 1}}, options);
  ASSERT_GT(y.size(), int64_t{1} << 31);

  const Tensor expected = reference_pad(row, {{0, 1}, {3, 1}}, options);
  const auto row_of = [](const View& view, int64_t index) {
    return storage_of(copy_to(Device::cpu(), view.slice(0, {index, index + 1})));
  };
  for (const int64_t index : {int64_t{0}, rows - 3, rows - 2, rows - 1}) {
    EXPECT_TRUE(row_of(y, index) == row_of(expected, 0)) << index;
  }
  EXPECT_TRUE(row_of(y, rows) == row_of(expected, 1));
}

TEST(CudaPad, ReachesElementsMoreThanTwoToThe32Apart) {
  constexpr int64_t apart = (int64_t{1} << 32) + 5;
  const Tensor memory = Tensor::empty_on(gpu, apart + 64, DType::uint8);
  const MutableView x(gpu, memory.storage(), DType::uint8, {2, 2}, Dims{-apart, 1}, apart);
  const MutableView out(gpu, memory.storage(), DType::uint8, {2, 4}, Dims{apart, 1}, 32);

  copy_into(x, Tensor::of<uint8_t>({1, 2, 3, 4}).reshape({2, 2}));
  pad_into(out, x, {0, 1}, {.mode = PadMode::wrap});

  EXPECT_THAT(to_vector<uint8_t>(memory.slice(0, {32, 36})), ElementsAre(2, 1, 2, 1));
  EXPECT_THAT(to_vector<uint8_t>(memory.slice(0, {apart + 32, apart + 36})),
              ElementsAre(4, 3, 4, 3));
}

}  // namespace
}  // namespace stridewise::testing
