// Depthwise sums of 8-bit integers are exact up to the very edge of overflow in int16, and past it.

#include "ops/conv/direct/integer.h"

#include "core/fail.h"
#include "core/shape.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class IntegerDepthwise : public OnEveryIsa {
 protected:
  static void expect_exact(const View& x, const View& w, int32_t w_zero_point = 0) {
    const ConvOptions options = {.groups = w.shape()[0],
                                 .quantization = {.w_zero_points = {w_zero_point}}};
    const Tensor expected = reference_conv(x, w, std::nullopt, options);
    const Tensor out = Tensor::empty(expected.shape(), DType::int32, Layout::channels_last);
    ConvLayer(w, {}, options, WeightUse::repeated, &integer_channels).run(out, x);
    EXPECT_TRUE(is_close(out, expected, 0));
  }
};
INSTANTIATE_ON_EVERY_ISA(IntegerDepthwise);

// 255 times 128 fits int16, and 255 times 129 does not.
TEST_P(IntegerDepthwise, OneChannelsDigitsAddUpToEitherSideOfTheLimit) {
  constexpr int64_t channels = 64;
  const Tensor x = Tensor::full({1, channels, 8, 9}, 255, DType::uint8);
  for (int64_t channel = 0; channel < channels && !HasFailure(); ++channel) {
    for (const int32_t place_value : {1, -1, 16, -16}) {
      for (const int32_t total : {128, 129}) {
        const Tensor w = Tensor::full({channels, 1, 5, 5}, 0, DType::int8);
        for (int32_t tap = 0; tap < 25; ++tap) {
          w.set({channel, 0, tap / 5, tap % 5}, place_value * ((total + tap) / 25));
        }
        SCOPED_TRACE(concatenate(total, " times ", place_value, " in channel ", channel));
        expect_exact(x, w);
      }
    }
  }
}

TEST_P(IntegerDepthwise, WeightsOfBothSignsDoNotExcuseEachOther) {
  const Tensor x = Tensor::full({1, 3, 12, 5}, 255, DType::uint8);
  const Tensor w = Tensor::full({3, 1, 5, 5}, 127, DType::int8);
  for (int64_t row = 0; row < 12; ++row) {
    x.set({0, 1, row, 0}, 0);
    w.set({1, 0, row % 5, 0}, -128);
  }
  expect_exact(x, w.slice(0, {.start = 1, .stop = 2}).broadcast_to(w.shape()));
}

TEST_P(IntegerDepthwise, WindowsOfEverySizeWithAnyZeroPoint) {
  Random random(1);
  const auto bytes = [&](const Dims& shape, int64_t least) {
    Tensor values = Tensor::empty(shape, DType::uint8);
    for_each_index(shape, [&](const Dims& at) { values.set(at, random.between(least, 255)); });
    return values;
  };
  for (int64_t taps = 1; taps <= 32; ++taps) {
    for (const int32_t zero_point : {0, 128, 255}) {
      const Tensor x = bytes({1, 37, taps + 10}, /*least=*/200);
      const Tensor w = bytes({37, 1, taps}, /*least=*/0);
      expect_exact(x, w, zero_point);
    }
  }
}

}  // namespace
}  // namespace stridewise::testing
