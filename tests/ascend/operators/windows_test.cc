// Padding, convolution, pooling and resizing.

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "client.h"

namespace stridewise::ascend {
namespace {

INSTANTIATE_TEST_SUITE_P(, AclnnOperators, testing::Bool(),
                         [](const auto& entry) { return entry.param ? "scattered" : "dense"; });

TEST_P(AclnnOperators, ConstantPad) {
  const Array x = counting({2, 3});
  COMPUTES(ConstantPadNd, in(x), list({1, 0, 0, 1}), number(9),
           out({{3, 4}, {9, 1, 2, 3, 9, 4, 5, 6, 9, 9, 9, 9}}));
  COMPUTES(ConstantPadNd, in(x), list({-1, 1}), number(9, ACL_INT8),
           out({{2, 3}, {2, 3, 9, 5, 6, 9}}));
  COMPUTES(ConstantPadNd, in(x), list({-3, 0}), number(9), out({{2, 0}}));
  COMPUTES(ConstantPadNd, in({{0}}), list({1, 1}), number(9), out({{2}, {9, 9}}));
  COMPUTES(ConstantPadNd, in({{}, {4}}), list({}), number(9), out({{}, {4}}));

  REFUSES("even number", ConstantPadNd, in(x), list({1}), number(0), blank({2, 4}));
  REFUSES("two entries for each axis", ConstantPadNd, in(x), list({0, 0, 0, 0, 0, 0}), number(0),
          blank({2, 3}));
  REFUSES("out must have shape [2, 5], got [4, 3]", ConstantPadNd, in(x), list({1, 1}), number(0),
          blank({4, 3}));
  REFUSES("out must have type float32, got float16", ConstantPadNd, in(x), list({}), number(0),
          blank({2, 3}, ACL_FLOAT16));
  REFUSES("axis 1", ConstantPadNd, in(x), list({-2, -2}), number(0), blank({2, 0}));
  REFUSES("int8 cannot hold 300", ConstantPadNd, in(x.as(ACL_INT8)), list({}), number(300),
          blank({2, 3}, ACL_INT8));
  REFUSES("must be even", ConstantPadNd, blank({2}, ACL_FLOAT4_E2M1), list({1, 1}), number(0),
          blank({4}, ACL_FLOAT4_E2M1));
  REFUSES_NULL("value must not be null", ConstantPadNd, in(x), list({}), nullptr, blank({2, 3}));
  REFUSES_NULL("pad must not be null", ConstantPadNd, in(x), nullptr, number(0), blank({2, 3}));
}

TEST_P(AclnnOperators, PadTakesTheTypesOfTheProduct) {
  // Each level adds types to the one below.
  const std::map<std::string, int> levels = {{"Ascend950", 2},   {"Ascend910_9391", 1},
                                             {"Ascend910B1", 1}, {"Ascend310B1", 0},
                                             {"Ascend310P3", 0}, {"Ascend910A", 0}};
  struct Type {
    aclDataType type;
    int level = 0;
    double one = 1;
  };
  const Type types[] = {{ACL_FLOAT},
                        {ACL_FLOAT16},
                        {ACL_DOUBLE},
                        {ACL_BOOL},
                        {ACL_INT8},
                        {ACL_UINT8},
                        {ACL_INT16},
                        {ACL_UINT16},
                        {ACL_INT32},
                        {ACL_UINT32},
                        {ACL_INT64},
                        {ACL_UINT64},
                        {ACL_BF16, 1},
                        {ACL_HIFLOAT8, 2, 0x08},
                        {ACL_FLOAT8_E5M2, 2, 0x3c},
                        {ACL_FLOAT8_E4M3FN, 2, 0x38},
                        {ACL_FLOAT8_E8M0, 2, 127},
                        {ACL_FLOAT4_E2M1, 2, 2},
                        {ACL_FLOAT4_E1M2, 2, 4}};

  const char* const chip = aclrtGetSocName();
  for (const auto& [type, level, one] : types) {
    SCOPED_TRACE(type);
    const Array x = {{2, 2}, {0, 1, 1, 0}, type};
    if (level <= levels.at(chip)) {
      COMPUTES(ConstantPadNd, in(x), list({2, 0}), number(1),
               out({{2, 4}, {one, one, 0, 1, one, one, 1, 0}, type}));
    } else {
      REFUSES(chip, ConstantPadNd, in(x), list({2, 0}), number(1), blank({2, 4}, type));
    }
  }
}

TEST_P(AclnnOperators, BorderPads) {
  const Array line = counting({1, 3});
  COMPUTES(ReflectionPad1d, in(line), list({2, 1}), out({{1, 6}, {3, 2, 1, 2, 3, 2}}));
  COMPUTES(ReplicationPad1d, in(line), list({4, -1}), out({{1, 6}, {1, 1, 1, 1, 1, 2}}));

  const Array image = counting({1, 2, 3});
  COMPUTES(ReflectionPad2d, in(image), list({1, 0, 0, 1}),
           out({{1, 3, 4}, {2, 1, 2, 3, 5, 4, 5, 6, 2, 1, 2, 3}}));
  COMPUTES(ReplicationPad2d, in(image), list({1, 0, 0, 1}),
           out({{1, 3, 4}, {1, 1, 2, 3, 4, 4, 5, 6, 4, 4, 5, 6}}));
  COMPUTES(CircularPad2d, in(image), list({1, 0, 0, 1}),
           out({{1, 3, 4}, {3, 1, 2, 3, 6, 4, 5, 6, 3, 1, 2, 3}}));
  COMPUTES(ReplicationPad2d, in({{1, 1, 2, 2}, {1, 2, 3, 4}, ACL_FLOAT, ACL_FORMAT_NHWC}),
           list({1, 0, 0, 0}), out({{1, 1, 3, 2}, {1, 2, 1, 2, 3, 4}, ACL_FLOAT, ACL_FORMAT_NHWC}));

  const Array volume = counting({1, 3, 1, 3});
  COMPUTES(ReflectionPad3d, in(volume), list({0, 1, 0, 0, 1, 0}),
           out({{1, 4, 1, 4}, {4, 5, 6, 5, 1, 2, 3, 2, 4, 5, 6, 5, 7, 8, 9, 8}}));
  COMPUTES(ReplicationPad3d, in(volume), list({0, 1, 0, 0, 1, 0}),
           out({{1, 4, 1, 4}, {1, 2, 3, 3, 1, 2, 3, 3, 4, 5, 6, 6, 7, 8, 9, 9}}));
  COMPUTES(CircularPad3d, in(volume), list({0, 1, 0, 0, 1, 0}),
           out({{1, 4, 1, 4}, {7, 8, 9, 7, 1, 2, 3, 1, 4, 5, 6, 4, 7, 8, 9, 7}}));

  REFUSES("at most 2 on an axis of size 3", ReflectionPad1d, in(line), list({3, 0}), blank({1, 6}));
  REFUSES("at most 3", CircularPad2d, in(image), list({4, 0, 0, 0}), blank({1, 2, 7}));
  REFUSES("must have 4 entries", ReplicationPad2d, in(image), list({1, 1}), blank({1, 2, 5}));
  REFUSES("rank 4 to 5", ReflectionPad3d, in(image), list({0, 0, 0, 0, 0, 0}), blank({1, 2, 3}));
}

// Small integers, whose sums of products are exact in every type.
Array pattern(const Sizes& shape) {
  Array array = counting(shape);
  for (double& value : array.values) {
    value = static_cast<int>(value * value) % 7 - 2;
  }
  return array;
}

Sizes index_of(int64_t element, const Sizes& shape) {
  Sizes index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) {
    index[axis] = element % shape[axis];
  }
  return index;
}

struct Layer {
  Sizes input;
  Sizes weight;
  Sizes output;
  Sizes stride;
  Sizes padding;
  Sizes dilation;
  int64_t groups = 1;
  bool transposed = false;
  Sizes output_padding = {};
};

// The element that a tap pairs with the window at `window`, or -1 if that is padding.
int64_t under_tap(const Layer& layer, const Sizes& shape, const Sizes& window, const Sizes& tap) {
  const int64_t group = tap[0] / (layer.weight[0] / layer.groups);
  int64_t element = window[0] * shape[1] + group * layer.weight[1] + tap[1];

  const size_t pads_per_axis = layer.padding.size() / layer.stride.size();
  for (size_t axis = 0; axis < layer.stride.size(); ++axis) {
    const int64_t position = window[axis + 2] * layer.stride[axis] -
                             layer.padding[axis * pads_per_axis] +
                             tap[axis + 2] * layer.dilation[axis];
    if (position < 0 || position >= shape[axis + 2]) {
      return -1;
    }
    element = element * shape[axis + 2] + position;
  }
  return element;
}

// The definition, on `pattern` inputs and a `counting` bias. A transposed convolution pairs the
// same elements as a forward one, and adds in the other direction.
Array convolved(const Layer& layer) {
  const Values x = pattern(layer.input).values;
  const Values w = pattern(layer.weight).values;
  Array y = {layer.output};
  for (int64_t element = 0; element < count_of(y.shape); ++element) {
    y.values.push_back(static_cast<double>(index_of(element, y.shape)[1] + 1));
  }

  const Sizes& windows = layer.transposed ? layer.input : layer.output;
  const Sizes& covered = layer.transposed ? layer.output : layer.input;
  for (int64_t window = 0; window < count_of(windows); ++window) {
    const Sizes place = index_of(window, windows);
    for (int64_t tap = 0; tap < count_of(layer.weight); ++tap) {
      const Sizes index = index_of(tap, layer.weight);
      const int64_t other = index[0] == place[1] ? under_tap(layer, covered, place, index) : -1;
      if (other >= 0) {
        y.values[layer.transposed ? other : window] +=
            w[tap] * x[layer.transposed ? window : other];
      }
    }
  }
  return y;
}

TEST_P(AclnnOperators, ConvolutionFollowsItsDefinition) {
  const Layer layers[] = {
      {{2, 2, 7}, {3, 2, 3}, {2, 3, 4}, {2}, {1}, {1}},
      {{1, 2, 7}, {3, 2, 3}, {1, 3, 7}, {1}, {2, 0}, {1}},
      {{1, 4, 5, 6}, {6, 2, 3, 2}, {1, 6, 3, 4}, {2, 1}, {1, 0}, {1, 2}, 2, false, {7, -1, 7}},
      {{1, 2, 4, 4}, {2, 2, 3, 3}, {1, 2, 3, 4}, {1, 1}, {0, 1, 2, 0}, {1, 1}},
      {{1, 2, 3, 4, 3}, {2, 2, 2, 2, 2}, {1, 2, 2, 2, 4}, {1, 2, 1}, {0, 0, 1}, {1, 1, 1}},
      {{0, 2, 4}, {3, 2, 3}, {0, 3, 2}, {1}, {0}, {1}},
      {{1, 2, 4}, {2, 3, 3}, {1, 3, 9}, {2}, {0}, {1}, 1, true},
      {{2, 4, 3, 2}, {4, 1, 3, 2}, {2, 2, 6, 4}, {2, 1}, {1, 0}, {1, 2}, 2, true, {1, 0}},
  };

  for (const Layer& layer : layers) {
    const Array y = convolved(layer);
    for (const aclDataType type : {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE}) {
      SCOPED_TRACE(testing::Message() << "layer " << &layer - layers << ", type " << type);
      COMPUTES(Convolution, in(pattern(layer.input).as(type)), in(pattern(layer.weight).as(type)),
               in(counting({layer.output[1]}, type)), list(layer.stride), list(layer.padding),
               list(layer.dilation), layer.transposed, list(layer.output_padding), layer.groups,
               out(y.as(type)), 1);
    }
  }
}

TEST_P(AclnnOperators, ConvolutionReadsLabelsAndMixesTypes) {
  // Two pixels of two channels, and the filters (1, 10) and (100, 1000).
  COMPUTES(Convolution, in({{1, 1, 2, 2}, {1, 2, 3, 4}, ACL_FLOAT16, ACL_FORMAT_NHWC}),
           in({{1, 1, 2, 2}, {1, 100, 10, 1000}, ACL_FLOAT16, ACL_FORMAT_HWCN}), nullptr, list({1}),
           list({0}), list({1}), false, nullptr, 1,
           out({{1, 1, 2, 2}, {21, 2100, 43, 4300}, ACL_FLOAT, ACL_FORMAT_NHWC}), 0);
}

// Sums of eighths are exact in float32, and a transform's fractions are not.
TEST_F(Aclnn, ConvolutionIsStrictIfItMustKeepItsType) {
  const Sizes shape = {1, 64, 28, 28};
  const Sizes strides = {count_of(shape), count_of({28, 28}), 28, 1};
  std::minstd_rand engine(1);
  const auto eighths = [&](int64_t count) {
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return static_cast<float>(engine() % 33) / 8 - 2; });
    return upload(values);
  };
  float* const x = eighths(count_of(shape));
  float* const w = eighths(count_of({64, 64, 3, 3}));
  float* const y = eighths(count_of(shape));

  for (int8_t cube_math_type = 0; cube_math_type <= 4; ++cube_math_type) {
    ok(PLAN(Convolution, view(x, shape, strides), view(w, {64, 64, 3, 3}, {576, 9, 3, 1}), nullptr,
            list({1}), list({1}), list({1}), false, nullptr, 1, view(y, shape, strides),
            cube_math_type));
    ok(launch(aclnnConvolution));
    const auto is_exact = [](float sum) { return sum * 64 == std::round(sum * 64); };
    EXPECT_EQ(std::ranges::all_of(download(y, count_of(shape)), is_exact), cube_math_type == 0);
  }
}

TEST_P(AclnnOperators, ConvolutionRefusals) {
  const Sizes x = {1, 2, 4, 4};
  const Sizes w = {4, 2, 3, 3};
  const Sizes y = {1, 4, 2, 2};

  REFUSES("output must have shape [1, 4, 2, 2]", Convolution, blank(x), blank(w), nullptr,
          list({1}), list({0}), list({1}), false, nullptr, 1, blank(x), 0);
  REFUSES("strides must be at least 1", Convolution, blank(x), blank(w), nullptr, list({0}),
          list({0}), list({1}), false, nullptr, 1, blank(y), 0);
  REFUSES("padding must not be negative", Convolution, blank(x), blank(w), nullptr, list({1}),
          list({-1}), list({1}), false, nullptr, 1, blank(y), 0);
  REFUSES("span", Convolution, blank(x), blank(w), nullptr, list({1}), list({0}), list({2}), false,
          nullptr, 1, blank(y), 0);
  REFUSES("groups", Convolution, blank(x), blank(w), nullptr, list({1}), list({0}), list({1}),
          false, nullptr, 2, blank(y), 0);
  REFUSES("bias must have shape [4]", Convolution, blank(x), blank(w), blank({2}), list({1}),
          list({0}), list({1}), false, nullptr, 1, blank(y), 0);
  REFUSES("input must have type float16", Convolution, blank(x, ACL_INT32), blank(w), nullptr,
          list({1}), list({0}), list({1}), false, nullptr, 1, blank(y), 0);
  REFUSES("cube_math_type", Convolution, blank(x), blank(w), nullptr, list({1}), list({0}),
          list({1}), false, nullptr, 1, blank(y), 5);
  REFUSES("weight has format 4, which is blocked", Convolution, blank(x),
          in({w, {}, ACL_FLOAT, ACL_FORMAT_FRACTAL_Z}), nullptr, list({1}), list({0}), list({1}),
          false, nullptr, 1, blank(y), 0);
  REFUSES_NULL("weight must not be null", Convolution, blank(x), nullptr, nullptr, list({1}),
               list({0}), list({1}), false, nullptr, 1, blank(y), 0);
}

TEST_P(AclnnOperators, OtherConvolutions) {
  const Layer depthwise = {{1, 2, 4, 4}, {4, 1, 3, 2}, {1, 4, 2, 3}, {2, 1}, {1, 0}, {1, 1}, 2};
  COMPUTES(ConvDepthwise2d, in(pattern(depthwise.input)), in(pattern(depthwise.weight)),
           list({3, 2}), in(counting({4})), list({2, 1}), list({1, 0}), list({1, 1}),
           out(convolved(depthwise)), 0);
  REFUSES("weight must have shape [4, 1, 3, 3]", ConvDepthwise2d, blank(depthwise.input),
          blank(depthwise.weight), list({3}), nullptr, list({1}), list({0}), list({1}),
          blank(depthwise.output), 0);

  // The sequences 1, 3 and 2, 4, and the filters (1, 10) and (2, 20).
  COMPUTES(ConvTbc, in(counting({2, 2, 1})), in({{2, 1, 2}, {1, 2, 10, 20}}), in({{2}, {0, 100}}),
           1, out({{3, 2, 2}, {10, 120, 20, 140, 31, 162, 42, 184, 3, 106, 4, 108}}), 0);

  COMPUTES(Im2col, in(counting({1, 1, 2, 3})), list({2, 2}), list({1, 2}), list({0, 1}),
           list({1, 1}), out({{1, 4, 3}, {0, 1, 2, 2, 3, 0, 0, 4, 5, 5, 6, 0}}));
  COMPUTES(Im2col, in(counting({2, 1, 4})), list({1, 2}), list({1}), list({0}), list({2}),
           out({{4, 2}, {1, 3, 2, 4, 5, 7, 6, 8}}));
  REFUSES("spans 3", Im2col, blank({1, 2, 2}), list({3}), list({1}), list({0}), list({1}),
          blank({9, 1}));
}

TEST_P(AclnnOperators, QuantConvolution) {
  const Array x = counting({1, 1, 2, 2}, ACL_INT8);
  const Array w = {{2, 1, 1, 2}, {1, 1, 1, -1}, ACL_INT8};
  const Array scale = {{2}, {0.5, 2}};

  // The padded rows are 10 1 2 10 and 10 3 4 10.
  COMPUTES(QuantConvolution, in(x), in(w), in(counting({2}, ACL_INT32)), in(scale), nullptr,
           list({1}), list({0, 1}), list({1}), false, nullptr, 1, 10, "rint",
           out({{1, 2, 2, 3}, {6, 2, 6.5, 7, 4, 7.5, 22, 2, -12, 18, 2, -8}, ACL_FLOAT16}));
  COMPUTES(QuantConvolution, in(x), in(w), in(counting({2})), in(scale), nullptr, list({1}),
           list({0}), list({1}), false, nullptr, 1, 0, nullptr,
           out({{1, 2, 2, 1}, {2.5, 4.5, 0, 0}}));

  // In HiFloat8, 0x08 is 1 and 0x10 is 2.
  const Array narrow = {{1, 1, 1, 2}, {0x08, 0x10}, ACL_HIFLOAT8};
  COMPUTES(QuantConvolution, in(narrow), in(narrow), nullptr, in({{1}, {0.5}}), nullptr, list({1}),
           list({0}), list({1}), false, nullptr, 1, 0, "rint", out({{1, 1, 1, 1}, {2.5}}));

  REFUSES("offset must be null", QuantConvolution, in(x), in(w), nullptr, in(scale), in(scale),
          list({1}), list({0}), list({1}), false, nullptr, 1, 0, "rint", blank({1, 2, 2, 1}));
  REFUSES("scale must have type", QuantConvolution, in(x), in(w), nullptr, blank({2}, ACL_INT64),
          nullptr, list({1}), list({0}), list({1}), false, nullptr, 1, 0, "rint",
          blank({1, 2, 2, 1}));
}

TEST_P(AclnnOperators, Pooling) {
  const Array x = {{1, 1, 3, 3}, {1, 5, 2, 8, 3, 9, 4, 7, 6}};
  const Array y = {{1, 1, 2, 2}};
  const Array negative = {{1, 1, 2}, {-3, -1}, ACL_FLOAT16};

  COMPUTES(MaxPool, in(x), list({2, 2}), list({1, 1}), 0, list({0, 0, 0, 0}), list({1, 1}), 0,
           out(y.with({8, 9, 8, 9})));
  COMPUTES(MaxPool, in(x), list({2}), list({2}), 0, list({0}), list({1}), 1,
           out(y.with({8, 9, 7, 6})));
  COMPUTES(MaxPool, in(negative), list({1, 2}), list({1}), 0, list({0, 0, 1, 0}), list({1}), 0,
           out(negative));
  COMPUTES(MaxPool2dWithIndices, in(x), list({2}), list({}), list({0}), list({1}), true,
           out(y.with({8, 9, 7, 6})), out(y.with({3, 5, 7, 8}).as(ACL_INT32)));
  COMPUTES(MaxPool2dWithIndices, in({{2, 1, 3}, {1, 9, 2, 4, 9, 3}, ACL_BF16}), list({1, 2}),
           list({1}), list({0}), list({2}), false, out({{2, 1, 1}, {2, 4}, ACL_BF16}),
           out({{2, 1, 1}, {2, 0}, ACL_INT64}));

  // The padded windows sum to 1, 7, 12 and 25.
  COMPUTES(AvgPool2d, in(x), list({2}), list({}), list({1}), false, true, 0, 0,
           out(y.with({0.25, 1.75, 3, 6.25})));
  COMPUTES(AvgPool2d, in(x), list({2}), list({}), list({1}), false, false, 0, 0,
           out(y.with({1, 3.5, 6, 6.25})));
  COMPUTES(AvgPool2d, in(x), list({2}), list({}), list({1}), false, true, 2, 0,
           out(y.with({0.5, 3.5, 6, 12.5})));
  COMPUTES(AdaptiveAvgPool2d, in(x), list({2, 2}), out(y.with({4.25, 4.75, 5.5, 6.25})));
  COMPUTES(GlobalAveragePool, in(counting({1, 2, 2, 2})), out({{1, 2, 1, 1}, {2.5, 6.5}}));

  REFUSES("auto_pad", MaxPool, in(x), list({2}), list({1}), 1, list({0}), list({1}), 0, in(y));
  REFUSES("indices must have type", MaxPool2dWithIndices, in(x), list({2}), list({1}), list({0}),
          list({1}), false, in(y), in(y));
  REFUSES("at most half", AvgPool2d, in(x), list({2}), list({4}), list({2}), false, true, 0, 0,
          in(y));
  REFUSES("must be positive", AdaptiveAvgPool2d, in(x), list({0, 2}), in(y));
}

TEST_P(AclnnOperators, Resizing) {
  const Array two = {{1, 1, 1, 2}, {0, 4}};
  const Array three = counting({1, 1, 1, 3});
  const Array four = {{1, 1, 1, 4}};

  COMPUTES(UpsampleNearest2d, in(two), list({2, 3}), out({{1, 1, 2, 3}, {0, 0, 4, 0, 0, 4}}));
  COMPUTES(UpsampleNearest2dV2, in(three), list({1, 4}), -1, -1, out(four.with({1, 1, 2, 3})));
  COMPUTES(UpsampleNearest2dV2, in(three), list({1, 4}), 1, 1.6f, out(four.with({1, 1, 2, 2})));
  COMPUTES(UpsampleBilinear2d, in(two), list({1, 4}), false, 1, 1, out(four.with({0, 1, 3, 4})));
  COMPUTES(UpsampleBilinear2d, in(two), list({1, 4}), true, 0, 0,
           out(four.with({0, 4.0 / 3, 8.0 / 3, 4})));
  COMPUTES(Resize, in(two), floats({1, 1, 1, 2}), "nearest", out(four.with({0, 0, 4, 4})));
  COMPUTES(Resize, in(two), floats({1, 1, 1, 2}), "bilinear", out(four.with({0, 1, 3, 4})));

  REFUSES("out must have shape [1, 1, 1, 5]", UpsampleNearest2d, in(two), list({1, 5}), in(four));
  REFUSES("got 'cubic'", Resize, in(two), floats({1, 1, 1, 2}), "cubic", in(four));
  REFUSES("does not turn size 2", Resize, in(two), floats({1, 1, 1, 3}), "nearest", in(four));
  REFUSES_NULL("mode", Resize, in(two), floats({1, 1, 1, 2}), nullptr, in(four));
}

TEST_P(AclnnOperators, NearestElementsDoNotDependOnHowAScaleWasRounded) {
  // With 20 inputs the scale is the ratio of the sizes, and with 23 it is not.
  for (const int64_t size : {20, 23}) {
    for (int64_t tenths = 1; tenths < 30; ++tenths) {
      SCOPED_TRACE(testing::Message() << size << " inputs, times " << tenths << " / 10");
      const int64_t outputs = size * tenths / 10;
      Array y = {{1, 1, 1, outputs}};
      for (int64_t output = 0; output < outputs; ++output) {
        const int64_t source = output * 10 / tenths;
        y.values.push_back(static_cast<double>(source + 1));
      }
      COMPUTES(UpsampleNearest2dV2, in(counting({1, 1, 1, size})), list({1, outputs}), -1,
               static_cast<float>(tenths) / 10, out(y));
    }
  }
}

}  // namespace
}  // namespace stridewise::ascend
