// Convolution's rules, worked by hand, and the inputs on which it tends to go wrong.

#include <array>
#include <cfenv>
#include <cmath>
#include <limits>

#include "ops/conv/cases.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

std::string convolved(const View& x, const View& w, const ConvOptions& options = {}) {
  return to_string(conv(x, w, {}, options).reshape(-1));
}

TEST(Conv, StridesAndDilationsSetTheOutputSize) {
  const Tensor w = Tensor::full({4, 2, 3, 3}, 1);
  EXPECT_EQ(Conv(w, {}, {.strides = 2, .pads = 1}).output_shape({1, 2, 5, 5}), (Dims{1, 4, 3, 3}));
  EXPECT_EQ(Conv(w, {}, {.strides = 2, .pads = 1, .dilations = 2}).output_shape({1, 2, 5, 5}),
            (Dims{1, 4, 2, 2}));
}

TEST(Conv, TheLastTapReadsWhereTheFormulaSays) {
  const Tensor rows = row({10, 11, 12, 13, 14});
  const Tensor last_tap = row({0, 0, 1});
  EXPECT_EQ(convolved(rows, last_tap, {.strides = 2, .pads = 1, .pad_value = -1}), "[11, 13, -1]");
  EXPECT_EQ(convolved(rows, last_tap, {.strides = 2, .pads = 1, .dilations = 2, .pad_value = -1}),
            "[13, -1]");
}

TEST(Conv, EachFilterSumsItsOwnGroup) {
  const Tensor x = Tensor::of<float>({1, 2, 3, 4}).reshape({1, 4, 1});
  const Tensor w = Tensor::of<float>({1, 10, 100, 1000}).reshape({2, 2, 1});
  const Tensor bias = Tensor::of<float>({0.5, -0.5});
  EXPECT_EQ(to_string(conv(x, w, bias, {.groups = 2})), "[[[21.5], [4299.5]]]");
  EXPECT_EQ(to_string(reference_conv(x, w, bias, {.groups = 2})), "[[[21.5], [4299.5]]]");
}

TEST(Conv, PadsEachSideInAnyMode) {
  const Tensor x = row({1, 2, 3});
  const Tensor w = row({10, 1});
  EXPECT_EQ(convolved(x, w, {.pads = {{2, 0}}}), "[0, 1, 12, 23]");
  EXPECT_EQ(convolved(x, w, {.pads = {{-1, 1}}}), "[23, 30]");
  EXPECT_EQ(convolved(x, w, {.pads = 1, .pad_mode = PadMode::reflect}), "[21, 12, 23, 32]");
  EXPECT_EQ(convolved(x, w, {.pads = 1, .pad_mode = PadMode::wrap}), "[31, 12, 23, 31]");
}

TEST(Conv, SamePaddingUsesTheSpanAndIsNeverNegative) {
  const Tensor x = row({1, 2, 3, 4});
  const Tensor w = row({10, 1});
  EXPECT_EQ(convolved(x, w, {.auto_pad = AutoPad::valid}), "[12, 23, 34]");
  EXPECT_EQ(convolved(x, w, {.auto_pad = AutoPad::same_upper}), "[12, 23, 34, 40]");
  EXPECT_EQ(convolved(x, w, {.auto_pad = AutoPad::same_lower}), "[1, 12, 23, 34]");
  EXPECT_EQ(convolved(x, w, {.auto_pad = AutoPad::same_upper, .dilations = 3}), "[3, 14, 20, 30]");
  EXPECT_EQ(convolved(x, w, {.strides = 4, .auto_pad = AutoPad::same_lower}), "[12]");
}

TEST(Conv, KeepsAChannelsLastLayout) {
  const Tensor x = Tensor::full({2, 3, 4, 5}, 1, DType::float32, Layout::channels_last);
  const Tensor w = Tensor::full({6, 3, 1, 1}, 1);
  EXPECT_EQ(conv(x, w).strides(), (Dims{120, 1, 30, 6}));
  EXPECT_EQ(conv(copy(x), w).strides(), (Dims{120, 20, 5, 1}));
}

TEST(Conv, TakesEmptyTensors) {
  const Tensor w = Tensor::full({2, 1, 3}, 1);
  const Tensor bias = Tensor::of<float>({5, 6});
  EXPECT_EQ(conv(Tensor::empty({0, 1, 4}), w).shape(), (Dims{0, 2, 2}));
  EXPECT_EQ(conv(row({1, 2}), w, {}, {.allow_empty = true}).shape(), (Dims{1, 2, 0}));
  EXPECT_EQ(convolved(Tensor::empty({1, 1, 0}), w, {.pads = 2, .pad_value = 1}), "[3, 3, 3, 3]");
  EXPECT_EQ(to_string(conv(Tensor::empty({1, 0, 2}), Tensor::empty({2, 0, 1}), bias)),
            "[[[5, 5], [6, 6]]]");
}

TEST(Conv, ReadsWeightsWithGaps) {
  const std::array<float, 4> storage = {1, 9, 2, 9};
  EXPECT_EQ(convolved(row({1, 2, 3, 4}), View(storage, {1, 1, 2}, Dims{4, 4, 2})), "[5, 8, 11]");
}

TEST(Conv, ReadsBroadcastWeights) {
  EXPECT_EQ(to_string(conv(row({1, 2, 3}), Tensor::of<float>({3}).broadcast_to({2, 1, 2}))),
            "[[[9, 15], [9, 15]]]");
}

TEST(Conv, IgnoresTheStridesOfUnitAxes) {
  const std::array<float, 3> storage = {1, 2, 3};
  EXPECT_EQ(convolved(View(storage, {1, 3, 1, 1}, Dims{50, 1, 3, 7}), Tensor::full({1, 3, 3, 1}, 1),
                      {.pads = {1, 0}}),
            "[6]");
}

TEST(Conv, NeverBuildsThePaddedInput) {
  for (const int64_t huge : {int64_t{1} << 31, int64_t{1} << 61}) {
    EXPECT_EQ(convolved(row({1, 2, 3}), row({2}), {.strides = huge, .pads = huge}), "[0, 2, 0]");
    EXPECT_EQ(convolved(row({1, 2, 3}), row({5, 2, 5}), {.pads = huge, .dilations = huge}),
              "[2, 4, 6]");
  }
}

TEST(Conv, NeverUnrollsThePatches) {
  const Tensor x = Tensor::full({1, 1, 1100, 1100}, 1);
  const Tensor w = Tensor::full({1, 1, 47, 47}, 1);
  const Tensor out = conv(x, w);
  ASSERT_EQ(out.shape(), (Dims{1, 1, 1054, 1054}));
  EXPECT_TRUE(to_vector<float>(out) == std::vector<float>(out.size(), 2209));

  const ConvLayer layer(w, {}, {});
  set_num_threads(2);
  EXPECT_LT(layer.plan({TensorSpec::of(x), TensorSpec::of(out)})->scratch_bytes(), x.size() * 4);
  set_num_threads(0);
}

TEST(Conv, NoAlgorithmNeedsMuchScratchForLongStridesOrDilations) {
  const auto check = [](const Dims& input, const Dims& weights, const ConvOptions& options) {
    const Tensor w = Tensor::empty(weights);
    Random(1).fill_uniform(w);
    for (const ConvAlgorithm* algorithm : conv_algorithms()) {
      const ConvLayer layer(w, {}, options, WeightUse::repeated, algorithm);
      const ConvSpecs specs = {
          TensorSpec::dense(DType::float32, input, Layout::channels_last),
          TensorSpec::dense(DType::float32, layer.output_shape(input), Layout::channels_last)};
      const ConvProblem problem = layer.problem(specs);
      if (algorithm->cost(problem, layer.weights()) && algorithm->suits(problem, layer.weights())) {
        EXPECT_LT(layer.plan(specs)->scratch_bytes(), num_threads() * (int64_t{5} << 20))
            << algorithm->name;
      }
    }
  };
  check({1, 2, 1 << 22}, {2, 1, 512}, {.strides = 256, .groups = 2});
  check({1, 1, 3000, 3000}, {1, 1, 16, 16}, {.strides = 16});
  check({1, 32, 60'000}, {32, 32, 3}, {.dilations = 1500});
}

TEST(Conv, ReadsNothingPastTheLastElement) {
  const GuardedBytes storage(5 * sizeof(float), true);
  const MutableView x(storage.bytes(), DType::float32, {1, 1, 5});
  copy_into(x, row({1, 2, 3, 4, 5}));
  EXPECT_EQ(convolved(x, row({1, 1})), "[3, 5, 7, 9]");
}

TEST(Conv, KeepsSubnormalsAndTheFloatingPointMode) {
  std::fenv_t before;
  std::fenv_t after;
  std::feclearexcept(FE_ALL_EXCEPT);
  std::fegetenv(&before);
  const Tensor out = conv(row({0x1p100F}), row({0x1p-140F}));
  std::feclearexcept(FE_ALL_EXCEPT);
  std::fegetenv(&after);

  EXPECT_EQ(out.at({0, 0, 0}).as<float>(), 0x1p-40F);
#if defined(__x86_64__)
  // The six lowest bits record what happened; the rest are the mode.
  EXPECT_EQ(after.__mxcsr >> 6, before.__mxcsr >> 6);
#else
  EXPECT_EQ(after.__fpcr, before.__fpcr);
#endif
}

TEST(Conv, MultipliesPaddingLikeAnyZero) {
  const Tensor out = conv(row({1, 2}), row({infinity, 1}), {}, {.pads = {{1, 0}}});
  EXPECT_TRUE(std::isnan(out.at({0, 0, 0}).as<float>()));
  EXPECT_EQ(out.at({0, 0, 1}).as<float>(), infinity);
}

TEST(Conv, StaysAccurateOverAMillionProducts) {
  Random random(1);
  const Tensor x = Tensor::empty({1, 1, 1'000'015});
  const Tensor w = Tensor::empty({1, 1, 1'000'000});
  random.fill_uniform(x);
  random.fill_uniform(w);
  EXPECT_TRUE(is_close(conv(x, w), reference_conv(x, w), 1e-5));
}

TEST(Conv, AddsTheResidualBeforeTheActivation) {
  const ConvOptions relu = {.activation = Activation::relu()};
  EXPECT_EQ(to_string(conv(row({1, -2, 3}), row({2}), {}, relu, row({-5, 5, 1}))), "[[[0, 1, 7]]]");
  EXPECT_REFUSED(conv(row({1, 2}), row({2}), {}, relu, row({1})),
                 "residual must have the output's shape [1, 1, 2]");
}

TEST(Conv, AccumulatesHalvesInFloat32) {
  // A float16 sum would stall at 2048, and a bfloat16 one at 256.
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const Tensor ones = Tensor::full({1, 4096, 1}, 1, dtype);
    EXPECT_EQ(convolved(ones, ones), "[4096]");
  }
}

TEST(Conv, SumsTheLargestCodesWithoutSaturating) {
  const Tensor x = Tensor::full({1, 64, 1}, 255, DType::uint8);
  const Tensor w = Tensor::full({1, 64, 1}, -128, DType::int8);
  EXPECT_EQ(convolved(x, w), "[-2088960]");
  EXPECT_EQ(convolved(x, w, {.quantization = {.w_zero_points = {127}}}), "[-4161600]");
}

TEST(Conv, PadsCodesWithTheZeroPointAndRoundsTiesToEven) {
  const Tensor x = Tensor::of<int8_t>({11, 13, 15, 7}).reshape({1, 1, 4});
  const Tensor w = Tensor::full({1, 1, 1}, 1, DType::int8);
  EXPECT_EQ(convolved(x, w, {.pads = 1, .quantization = {.x_zero_point = 10}}),
            "[0, 1, 3, 5, -3, 0]");
  EXPECT_EQ(convolved(x, w,
                      {.pads = 1,
                       .quantization = {.x_zero_point = 10, .y_scale = 2, .y_zero_point = 101}}),
            "[101, 101, 103, 103, 99, 101]");
}

TEST(Conv, RefusesBadQuantization) {
  const Tensor x = Tensor::full({1, 1, 3}, 1, DType::uint8);
  const Tensor w = Tensor::full({3, 1, 1}, 1, DType::int8);
  EXPECT_REFUSED(conv(x, w, {}, {.quantization = {.x_zero_point = -1}}),
                 "x_zero_point: uint8 cannot hold -1");
  EXPECT_REFUSED(conv(x, w, {}, {.quantization = {.w_zero_points = {1, 2}}}),
                 "each of the 3 output channels; got 2");
  EXPECT_REFUSED(conv(x, w, {}, {.quantization = {.y_scale = 0}}),
                 "y_scale must be finite and positive");
  EXPECT_REFUSED(conv(x, w, {}, {.activation = Activation::relu()}),
                 "int32 sums take no activation");
  EXPECT_REFUSED(conv(x, w, {}, {.pad_value = 1}), "pad_value must be 0");
  EXPECT_REFUSED(conv(x, w, Tensor::full(3, 0)), "bias must have type int32");
  EXPECT_REFUSED(conv(row({1}), w), "x must have type int8 or uint8");
  EXPECT_REFUSED(conv(row({1}), row({1}), {}, {.quantization = {.x_zero_point = 1}}),
                 "quantization is for int8");
}

TEST(Conv, RefusesBadWeightsAndOptions) {
  const Tensor x = Tensor::full({1, 4, 5, 5}, 1);
  const Tensor w = Tensor::full({6, 4, 3, 3}, 1);
  EXPECT_REFUSED(conv(x, w.reshape({6, -1})), "conv: w must have rank 3 to 5");
  EXPECT_REFUSED(conv(x, Tensor::empty({6, 4, 0, 3})), "at least one tap");
  EXPECT_REFUSED(conv(x, Tensor::empty({6, 4, 3, 3}, DType::int32)), "got int32");
  EXPECT_REFUSED(conv(x, w, Tensor::full(3, 0)),
                 "bias must have shape [6], one value for each output channel; got [3]");
  EXPECT_REFUSED(conv(x, w, Tensor::full(6, 0, DType::int8)), "bias must have the type of w");
  EXPECT_REFUSED(conv(x, w, {}, {.groups = 0}), "groups must be at least 1, got 0");
  EXPECT_REFUSED(conv(x, w, {}, {.groups = 4}), "groups (4) must divide the 6 output channels");
  EXPECT_REFUSED(conv(x, w, {}, {.strides = {1, 0}}), "strides must be at least 1, got [1, 0]");
  EXPECT_REFUSED(conv(x, w, {}, {.dilations = {1, 1, 1}}), "each of the 2 spatial axes; got 3");
  EXPECT_REFUSED(conv(x, w, {}, {.pads = 1, .auto_pad = AutoPad::valid}), "pads must be zero");
}

TEST(Conv, RefusesInputsThatDoNotFit) {
  const Tensor x = Tensor::full({1, 4, 5, 5}, 1);
  const Tensor w = Tensor::full({6, 4, 3, 3}, 1);
  EXPECT_REFUSED(conv(x.reshape({4, 5, 5}), w), "x must have rank 4");
  EXPECT_REFUSED(conv(Tensor::empty(x.shape(), DType::int8), w), "x must have the type of w");
  EXPECT_REFUSED(conv(x, w, {}, {.groups = 3}), "groups (3) must divide the 4 channels of x");
  EXPECT_REFUSED(conv(x, w, {}, {.groups = 2}), "has 2 channels per group");
  EXPECT_REFUSED(
      conv(x, w, {}, {.strides = 2, .dilations = {1, 3}}),
      "on axis 3 the kernel spans 7 (3 taps, dilation 3), more than the padded input's size of 5");
  EXPECT_REFUSED(conv(x, w, {}, {.dilations = std::numeric_limits<int64_t>::max()}), "too large");
  EXPECT_REFUSED(conv(x, w, {}, {.pads = int64_t{1} << 40}), "too large");
  EXPECT_REFUSED(conv(x, w, {}, {.pads = int64_t{1} << 22}), "cannot allocate");
}

TEST(Conv, RefusesAnOutputThatOverlapsAnArgument) {
  const Tensor shared = row({1, 2, 3});
  const Tensor one = shared.slice(2, {.stop = 1});
  EXPECT_REFUSED(conv_into(shared, shared, row({2})), "overlaps x");
  EXPECT_REFUSED(conv_into(shared, row({4, 5, 6}), one), "overlaps w");
  EXPECT_REFUSED(conv_into(shared, row({4, 5, 6}), row({2}), one.reshape(1)), "overlaps bias");
  EXPECT_REFUSED(conv_into(shared, row({4, 5}), row({2})), "out must have shape [1, 1, 2]");
  EXPECT_EQ(to_string(shared), "[[[1, 2, 3]]]");
}

}  // namespace
}  // namespace stridewise::testing
