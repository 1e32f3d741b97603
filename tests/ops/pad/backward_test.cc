#include <numeric>
#include <utility>

#include "core/shape.h"
#include "ops/pad/reference.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class PadBackward : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(PadBackward);

// Padding the elements' own numbers shows where each gradient belongs.
Tensor expected_gradient(const View& dy, const Dims& shape, const Pads& pads, PadMode mode) {
  const Tensor numbers = Tensor::empty(shape, DType::int64);
  std::iota(static_cast<int64_t*>(numbers.data()),
            static_cast<int64_t*>(numbers.data()) + numbers.size(), 0);
  const Tensor sources = reference_pad(numbers, pads, {mode, -1});

  Tensor sums = Tensor::full(shape, 0, DType::float64);
  for_each_index(dy.shape(), [&](const Dims& index) {
    if (const auto source = sources.at(index).as<int64_t>(); source >= 0) {
      static_cast<double*>(sums.data())[source] += dy.at(index).as<double>();
    }
  });
  return sums;
}

TEST_P(PadBackward, AddsEachCopyToItsElement) {
  const Tensor dy = Tensor::of<float>({1, 10, 100, 1000, 10000});
  const auto gradient = [&](int64_t size, Padding padding, PadMode mode) {
    return to_string(pad_backward(dy, size, {padding}, mode));
  };
  EXPECT_EQ(gradient(3, {1, 1}, PadMode::constant), "[10, 100, 1000]");
  EXPECT_EQ(gradient(3, {1, 1}, PadMode::reflect), "[10, 10101, 1000]");
  EXPECT_EQ(gradient(3, {2, 0}, PadMode::edge), "[111, 1000, 10000]");
  EXPECT_EQ(gradient(3, {-1, 3}, PadMode::wrap), "[0, 10101, 1010]");
}

TEST_P(PadBackward, AgreesWithTheReference) {
  Random random(1);
  for (int trial = 0; trial < 400 && !HasFailure(); ++trial) {
    const PadMode mode = random.pad_mode();
    Dims shape;
    Pads pads;
    const int64_t rank = random.between(1, 4);
    while (shape.size() < rank) {
      const int64_t size = random.between(1, rank < 3 ? 70 : 7);
      const int64_t crop = mode == PadMode::constant ? size : (size - 1) / 2;
      const int64_t before = random.between(-crop, 9);
      shape.push_back(size);
      pads.push_back(random.one_in(3)
                         ? Padding{}
                         : Padding{before, std::max(random.between(-crop, 9), -size - before)});
    }

    const auto [dtype, tolerance] =
        random.pick<std::pair<DType, double>>({{DType::float32, 3e-7},
                                               {DType::float64, 1e-14},
                                               {DType::float16, 0x1p-11},
                                               {DType::bfloat16, 0x1p-8}});
    const GuardedView dy = random.input(pad(Tensor::full(shape, 0), pads, {mode}).shape(), dtype);
    random.fill_uniform(dy);
    SCOPED_TRACE(describe(dy) + " " + to_string(shape) + " " + std::string(to_string(mode)));
    EXPECT_TRUE(is_close(pad_backward(dy, shape, pads, mode),
                         expected_gradient(dy, shape, pads, mode), tolerance, 1));
  }
}

TEST_P(PadBackward, LargeTensorsHaveTheSameBitsOnAnyThreads) {
  Random random(2);
  const Dims shape = {3, 20, 40, 50};
  const Pads pads = {0, 0, {3, 2}, {-1, 4}};
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    const Tensor dy = Tensor::empty({3, 20, 45, 53}, DType::float32, layout);
    random.fill_uniform(dy);
    set_num_threads(1);
    const Tensor alone = pad_backward(dy, shape, pads, PadMode::symmetric);
    EXPECT_TRUE(is_close(alone, expected_gradient(dy, shape, pads, PadMode::symmetric), 1e-7));
    set_num_threads(3);
    EXPECT_EQ(storage_of(pad_backward(dy, shape, pads, PadMode::symmetric)), storage_of(alone));
  }
}

TEST_P(PadBackward, ManyCopiesLoseNothing) {
  const Tensor dx = pad_backward(Tensor::full(1'000'002, 0.1), 2, {{1'000'000, 0}}, PadMode::edge);
  EXPECT_FLOAT_EQ(dx.at(0).as<float>(), 100'000.1F);
}

TEST_P(PadBackward, RefusesAGradientThatDoesNotFit) {
  EXPECT_REFUSED(pad_backward(Tensor::full(4, 0), 3, {{1, 1}}), "forward result, [5]; got [4]");
  EXPECT_REFUSED(pad_backward(Tensor::full(5, 0, DType::int32), 3, {{1, 1}}), "got int32");
  EXPECT_REFUSED(pad_backward(Tensor::full(1, 0), -1, {{1, 1}}), "x_shape");
}

}  // namespace
}  // namespace stridewise::testing
