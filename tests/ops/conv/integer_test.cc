// The integer algorithms where their arithmetic is closest to its limits.

#include <algorithm>

#include "core/shape.h"
#include "ops/conv/direct/integer.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "ops/conv/winograd/integer.h"
#include "runtime/dot_products.h"
#include "support/checks.h"

namespace stridewise::testing {
namespace {

class IntegerConv : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(IntegerConv);

using Algorithms = std::vector<const ConvAlgorithm*>;

// Forces each algorithm that applies, in both layouts, and returns those.
Algorithms expect_result(const View& x, const View& w, const std::optional<View>& bias,
                         const ConvOptions& options, const View& expected) {
  Algorithms applied;
  for (const ConvAlgorithm* algorithm : conv_algorithms()) {
    const ConvLayer layer(w, bias, options, WeightUse::repeated, algorithm);
    for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
      const Tensor out = Tensor::empty(expected.shape(), layer.output_dtype(x.dtype()), layout);
      if (algorithm->cost(layer.problem({TensorSpec::of(x), TensorSpec::of(out)}),
                          layer.weights())) {
        layer.run(out, x);
        EXPECT_TRUE(is_close(out, expected, 0)) << algorithm->name;
        applied.push_back(algorithm);
      }
    }
  }
  EXPECT_FALSE(applied.empty());
  return applied;
}

Algorithms expect_exact(const View& x, const View& w, const ConvOptions& options) {
  return expect_result(x, w, std::nullopt, options, reference_conv(x, w, std::nullopt, options));
}

int32_t lowest_of(DType dtype) {
  return dtype == DType::int8 ? -128 : 0;
}

// Two of these products overflow int16, which is where some multipliers of bytes saturate.
TEST_P(IntegerConv, ExtremeCodesAndZeroPoints) {
  for (const DType x_type : {DType::uint8, DType::int8}) {
    for (const DType w_type : {DType::uint8, DType::int8}) {
      const int32_t x_low = lowest_of(x_type);
      const int32_t w_low = lowest_of(w_type);
      for_each_index({2, 2, 3, 2}, [&](const Dims& choice) {
        const int64_t groups = choice[3] == 0 ? 1 : 6;
        const auto x_step = static_cast<int32_t>(255 * choice[0]);
        const auto w_step = static_cast<int32_t>(255 * choice[1]);
        const int32_t w_zero_point = w_low + std::min(128 * static_cast<int32_t>(choice[2]), 255);
        expect_exact(Tensor::full({1, 6, 5, 6}, x_low + x_step, x_type),
                     Tensor::full({6, 6 / groups, 3, 3}, w_low + w_step, w_type),
                     {.pads = 1,
                      .groups = groups,
                      .quantization = {.x_zero_point = x_low + 255 - x_step,
                                       .w_zero_points = {w_zero_point}}});
      });
    }
  }
}

TEST_P(IntegerConv, BytesMultiplyInPairsOnlyWhereTheyCannotSaturate) {
  const bool has_kernel = to_string(GetParam()) != "neon";
  const Tensor x = Tensor::full({2, 37, 5, 3}, 255, DType::uint8);
  for (const DType w_type : {DType::uint8, DType::int8}) {
    const int32_t middle = lowest_of(w_type) + 128;
    for (const int32_t weight : {-65, -64, 64, 65}) {
      const Tensor w = Tensor::empty({70, 37, 1, 2}, w_type);
      for_each_index(w.shape(), [&](const Dims& index) {
        w.set(index, middle + (index[0] == 69 ? weight : (index[0] + 7 * index[1]) % 129 - 64));
      });

      const Algorithms applied =
          expect_exact(x, w, {.quantization = {.x_zero_point = 3, .w_zero_points = {middle}}});
      EXPECT_EQ(std::count(applied.begin(), applied.end(), &integer_filters_small) > 0,
                has_kernel && std::abs(weight) <= 64);
    }
  }
}

TEST_P(IntegerConv, DeepSumsFillInt32) {
  constexpr int64_t channels = 65'793;
  expect_result(Tensor::full({1, channels, 3}, 255, DType::uint8),
                Tensor::full({2, channels, 1}, -128, DType::int8), std::nullopt, {},
                Tensor::full({1, 2, 3}, channels * 255 * -128, DType::int32));
}

// The codes' own products leave int32 here, and so does the constant that cancels them.
TEST_P(IntegerConv, PartialSumsMayWrap) {
  constexpr int64_t channels = 100'000;
  expect_result(Tensor::full({1, channels, 3}, 255, DType::uint8),
                Tensor::full({2, channels, 1}, 127, DType::int8),
                Tensor::full({2}, 7, DType::int32),
                {.quantization = {.x_zero_point = 254, .w_zero_points = {-100}}},
                Tensor::full({1, 2, 3}, channels * 227 + 7, DType::int32));
}

TEST_P(IntegerConv, WinogradStopsBeforeItsSumsOverflow) {
  const auto applied_with = [](int64_t channels) {
    return expect_result(Tensor::full({1, channels, 5, 5}, 255, DType::uint8),
                         Tensor::full({1, channels, 3, 3}, -128, DType::int8), std::nullopt, {},
                         Tensor::full({1, 1, 3, 3}, channels * 9 * 255 * -128, DType::int32));
  };
  EXPECT_THAT(applied_with(1827), ::testing::Contains(&integer_winograd));
  EXPECT_THAT(applied_with(1828), ::testing::Not(::testing::Contains(&integer_winograd)));
}

// A transformed value is largest when the codes are extreme, in a pattern of rows times columns.
TEST_P(IntegerConv, WinogradTransformsStayWithinInt16) {
  const Tensor x = Tensor::empty({64 * 64, 1, 6, 6}, DType::uint8);
  for_each_index(x.shape(), [&](const Dims& index) {
    x.set(index, 255 * (((index[0] >> index[2]) ^ (index[0] >> (6 + index[3]))) & 1));
  });
  const Tensor w = Tensor::empty({2, 1, 3, 3}, DType::int8);
  for_each_index(w.shape(), [&](const Dims& index) {
    w.set(index, index[0] == 0 || (index[2] + index[3]) % 2 == 0 ? -128 : 127);
  });

  for (const int32_t zero_point : {0, 255}) {
    EXPECT_THAT(expect_exact(x, w, {.quantization = {.x_zero_point = zero_point}}),
                ::testing::Contains(&integer_winograd));
  }
}

TEST_P(IntegerConv, HugeScalesSaturate) {
  const Tensor x = Tensor::empty({1, 1, 3}, DType::int8);
  const Tensor expected = Tensor::empty({1, 1, 3}, DType::int8);
  for (const int sign : {-1, 0, 1}) {
    x.set({0, 0, sign + 1}, 100 * sign);
    expected.set({0, 0, sign + 1}, sign < 0 ? -128 : sign > 0 ? 127 : 5);
  }

  for (const float scale : {10.0F, 1e9F, 1e38F}) {
    const Quantization rule = {
        .x_scale = scale, .y_scale = 1e-3F, .y_zero_point = 5, .y_dtype = DType::int8};
    expect_result(x, Tensor::full({1, 1, 1}, 100, DType::int8), std::nullopt,
                  {.quantization = rule}, expected);
  }
}

// Small scales go without a ceiling, and the last two biases are added as floats.
TEST_P(IntegerConv, HugeBiasesSaturateAtAnyScale) {
  const Tensor x = Tensor::full({1, 1, 3, 3}, 100, DType::uint8);
  const Tensor w = Tensor::full({4, 1, 3, 3}, 100, DType::int8);
  const Tensor bias = Tensor::of<int32_t>({2'000'000'000, -2'000'000'000, INT32_MAX, INT32_MIN});
  const Tensor expected = Tensor::of<uint8_t>({255, 0, 255, 0}).reshape({1, 4, 1, 1});

  for (const float scale : {0.01F, 0.25F, 0.5F, 1.0F, 2.0F}) {
    const Quantization rule = {
        .x_scale = scale, .y_scale = 1, .y_zero_point = 9, .y_dtype = DType::uint8};
    expect_result(x, w, bias, {.quantization = rule}, expected);
  }
}

TEST_P(IntegerConv, DotProductsRunWhereTheProcessorHasThem) {
  const Algorithms applied =
      expect_exact(Tensor::full({1, 2, 4, 4}, 9, DType::uint8),
                   Tensor::full({2, 1, 3, 3}, -9, DType::int8), {.groups = 2});
  for (const ConvAlgorithm* algorithm :
       {&integer_filters_dot, &integer_pixels_dot, &integer_channels_dot, &integer_winograd_dot}) {
    EXPECT_EQ(std::count(applied.begin(), applied.end(), algorithm) > 0,
              has_dot_products(GetParam()));
  }
}

}  // namespace
}  // namespace stridewise::testing
