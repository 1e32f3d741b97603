#include "stridewise/copy.h"

#include <gtest/gtest.h>

#include <limits>

namespace stridewise {
namespace {

TEST(Convert, PixelsRoundToEvenAndClamp) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  const Tensor x = Tensor::of<float>({-infinity, -3, 0.5, 1.5, 2.6, 300, infinity, nan});

  EXPECT_EQ(to_string(convert(x, DType::uint8)), "[0, 0, 0, 2, 3, 255, 255, 0]");
  EXPECT_EQ(to_string(convert(x, DType::uint16)), "[0, 0, 0, 2, 3, 300, 65535, 0]");
}

TEST(Convert, IntegersSaturate) {
  const Tensor x = Tensor::of<int64_t>({-(int64_t{1} << 40), -129, 16777217, 2147483648});

  EXPECT_EQ(to_string(convert(x, DType::int8)), "[-128, -128, 127, 127]");
  EXPECT_EQ(to_string(convert(x, DType::int32)), "[-2147483648, -129, 16777217, 2147483647]");
  EXPECT_THROW(convert(x, DType::uint64), Error);
  EXPECT_THROW(convert(x, DType::int4), Error);
}

TEST(Convert, TakesEmptyTensors) {
  EXPECT_EQ(convert(Tensor::empty({2, 0}), DType::uint8).shape(), Dims({2, 0}));
}

TEST(Convert, DecodesEveryWidth) {
  for (const DType dtype : {DType::float4_e2m1, DType::hifloat8, DType::int8, DType::int16,
                            DType::bfloat16, DType::int32, DType::int64, DType::float64}) {
    EXPECT_EQ(to_string(convert(Tensor::full({3}, -3, dtype), DType::float32)), "[-3, -3, -3]")
        << to_string(dtype);
  }
}

TEST(Convert, FollowsStrides) {
  const Tensor x = Tensor::of<uint32_t>({1, 2, 3, 4000000000}).reshape({2, 2}).permute({1, 0});
  EXPECT_EQ(to_string(convert(x, DType::float64)), "[[1, 3], [2, 4e+09]]");
}

}  // namespace
}  // namespace stridewise
