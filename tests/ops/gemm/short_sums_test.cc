// Sums in int16 are exact wherever the kernel chooses them, up to the very edge of overflow.

#include <cmath>

#include "core/fail.h"
#include "core/shape.h"
#include "kernels/gemm/integer.h"
#include "ops/conv/direct/integer.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class ShortSums : public OnEveryIsa {
 protected:
  void SetUp() override {
    OnEveryIsa::SetUp();
    if (to_string(GetParam()) != "avx2") {
      GTEST_SKIP() << "only AVX2 has the kernel";
    }
  }

  // Returns whether the algorithm takes these weights and this zero point.
  static bool expect_exact(const View& x, const View& w, const ConvOptions& options) {
    const Tensor expected = reference_conv(x, w, std::nullopt, options);
    const Tensor out = Tensor::empty(expected.shape(), DType::int32, Layout::channels_last);
    const ConvLayer layer(w, {}, options, WeightUse::repeated, &integer_filters_short);
    if (!integer_filters_short.cost(layer.problem({TensorSpec::of(x), TensorSpec::of(out)}),
                                    layer.weights())) {
      return false;
    }
    layer.run(out, x);
    EXPECT_TRUE(is_close(out, expected, 0));
    return true;
  }
};
INSTANTIATE_ON_EVERY_ISA(ShortSums);

// Where both operands are constant, the inequality is an equality.
TEST_P(ShortSums, ConstantOperandsOnBothSidesOfEachLimit) {
  for (const int32_t zero_point : {0, 9, 200}) {
    for (const int32_t weight : {-128, -64, -17, 31, 64, 127}) {
      for (const int32_t products : {2, 8, 16, 32, 64, 128}) {
        const int32_t edge = INT16_MAX / (products * std::abs(weight));
        for (const int32_t distance : {edge, edge + 1, edge + 2, -edge, -edge - 1, -edge - 2}) {
          const int32_t code = std::clamp(zero_point + distance, 0, 255);
          SCOPED_TRACE(concatenate(code, " - ", zero_point, " times ", weight));
          const bool applies = expect_exact(Tensor::full({1, 528, 2, 1}, code, DType::uint8),
                                            Tensor::full({2, 528, 1, 1}, weight, DType::int8),
                                            {.quantization = {.x_zero_point = zero_point}});
          EXPECT_EQ(applies, zero_point < 200 || std::abs(weight) <= 64);
        }
      }
    }
  }
}

// The zero point alone brings a pair near saturation, though the input is close to it.
TEST_P(ShortSums, APairCountsItsZeroPoint) {
  const Tensor w = Tensor::full({1, 256, 1, 1}, 1, DType::int8);
  w.set({0, 34, 0, 0}, 127);
  w.set({0, 35, 0, 0}, 127);
  for (const int32_t code : {128, 129, 130, 131}) {
    EXPECT_TRUE(expect_exact(Tensor::full({1, 256, 3, 1}, code, DType::uint8), w,
                             {.quantization = {.x_zero_point = 128}}));
  }
}

// Below its zero point, the input makes the negative weights count upwards too.
TEST_P(ShortSums, WeightsOfBothSignsMayPullOneWay) {
  const Tensor x = Tensor::empty({1, 256, 1, 1}, DType::uint8);
  const Tensor w = Tensor::empty(x.shape(), DType::int8);
  for (int32_t distance = 1; distance < 100; ++distance) {
    for (int64_t channel = 0; channel < x.size(); ++channel) {
      const int32_t sign = channel % 2 == 0 ? 1 : -1;
      x.set({0, channel, 0, 0}, 100 + sign * distance);
      w.set({0, channel, 0, 0}, sign * 50);
    }
    EXPECT_TRUE(expect_exact(x, w, {.quantization = {.x_zero_point = 100}}));
  }
}

// A stretch of one pixel's channels overflows with one filter, and nothing else comes near.
TEST_P(ShortSums, EveryLineLaneAndStepIsMeasured) {
  Random random(1);
  for (int trial = 0; trial < 400 && !HasFailure(); ++trial) {
    const int64_t channels = random.pick({16, 48, 70, 272});
    const Tensor x = Tensor::full({1, channels, 1, random.pick({5, 13, 80})}, 1, DType::uint8);
    const Tensor w = Tensor::full({random.pick({3, 20}), channels, 1, 1}, 1, DType::int8);
    const int64_t pixel = random.between(0, x.shape()[3] - 1);
    const int64_t filter = random.between(0, w.shape()[0] - 1);

    const int64_t pairs = std::min<int64_t>(random.pick({1, 2, 4, 8, 32}), channels / 4);
    const int64_t first = 4 * random.between(0, channels / 4 - pairs) + random.pick({0, 2});
    const int64_t weight = random.pick({-127, 127});
    for (int64_t index = 0; index < 2 * pairs; ++index) {
      const int64_t channel = first + index / 2 * 4 + index % 2;
      x.set({0, channel, 0, pixel}, 132 / pairs + 1);
      w.set({filter, channel, 0, 0}, weight);
    }
    EXPECT_TRUE(expect_exact(x, w, {.quantization = {.x_zero_point = random.pick({0, 1})}}));
  }
}

TEST_P(ShortSums, LayersWithOperandsOfEverySize) {
  Random random(2);
  int applied = 0;
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    const int64_t groups = random.pick({1, 1, 2});
    const int64_t channels = random.pick({3, 16, 24, 64, 100});
    const int64_t kernel = random.pick({1, 1, 3});
    const DType dtype = random.pick({DType::uint8, DType::int8});
    const int32_t lowest = dtype == DType::int8 ? -128 : 0;
    const int32_t zero_point = lowest + random.pick({0, 0, 5, 128, 255});

    const Tensor x = Tensor::empty({1, groups * channels, random.between(1, 9), 9}, dtype,
                                   random.pick({Layout::row_major, Layout::channels_last}));
    const int64_t spread = random.pick({3, 12, 40, 255});
    for_each_index(x.shape(), [&](const Dims& at) {
      x.set(at, std::clamp<int64_t>(zero_point + random.between(-spread, spread), lowest,
                                    lowest + 255));
    });
    const Tensor w =
        Tensor::empty({groups * random.between(1, 50), channels, kernel, kernel}, DType::int8);
    const int64_t reach = random.pick({10, 64, 127});
    const int64_t least = random.pick({-reach, reach / 2});
    for_each_index(w.shape(), [&](const Dims& at) { w.set(at, random.between(least, reach)); });

    set_num_threads(static_cast<int>(random.between(1, 3)));
    applied += expect_exact(x, w,
                            {.strides = random.pick({1, 2}),
                             .pads = kernel / 2,
                             .groups = groups,
                             .quantization = {.x_zero_point = zero_point}});
  }
  EXPECT_GT(applied, 40);
}

}  // namespace
}  // namespace stridewise::testing
