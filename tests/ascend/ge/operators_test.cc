#include <algorithm>
#include <cmath>

#include "ascend/ge/client.h"
#include "split_combination_ops.h"

namespace stridewise::graph_mode {
namespace {

using Steps = std::vector<std::string>;

Sizes index_at(int64_t position, const Sizes& shape) {
  Sizes index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

// -1 if the index lies outside.
int64_t position_of(const Sizes& index, const Sizes& shape) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) {
      return -1;
    }
    position = position * shape[axis] + index[axis];
  }
  return position;
}

Sizes picked(const Sizes& list, const Sizes& order) {
  Sizes result;
  for (const int64_t axis : order) {
    result.push_back(list[axis]);
  }
  return result;
}

ge::Tensor permuted(const ge::Tensor& x, const Sizes& order) {
  const Sizes from = shape_of(x);
  const Sizes to = picked(from, order);
  const Numbers values = values_of(x);
  Numbers moved(values.size());
  for (int64_t position = 0; position < count_of(from); ++position) {
    moved[position_of(picked(index_at(position, from), order), to)] = values[position];
  }
  return tensor(x.GetTensorDesc().GetDataType(), to, moved);
}

const Sizes nchw = {0, 1, 2, 3};
const Sizes nhwc = {0, 2, 3, 1};
const Sizes hwcn = {2, 3, 1, 0};

// A convolution by its definition. Everything has the channels first.
struct Definition {
  Sizes strides;
  Sizes dilations;
  Sizes pads;
  int64_t groups = 1;
  double fill = 0;

  // The large tensor is the input of a forward convolution, and the output of a transposed one.
  ge::Tensor apply(const ge::Tensor& x, const ge::Tensor& w, const Numbers& bias,
                   const Sizes& shape, bool is_transposed = false) const {
    const Sizes small = is_transposed ? shape_of(x) : shape;
    const Sizes large = is_transposed ? shape : shape_of(x);
    const Sizes filter = shape_of(w);
    const Numbers inputs = values_of(x);
    const Numbers weights = values_of(w);
    const int64_t taps = count_of(filter) / filter[0];

    Numbers sums;
    for (int64_t position = 0; position < count_of(shape); ++position) {
      sums.push_back(bias.empty() ? 0 : bias[index_at(position, shape)[1]]);
    }
    for (int64_t near = 0; near < count_of(small); ++near) {
      const Sizes pixel = index_at(near, small);
      for (int64_t entry = pixel[1] * taps; entry < (pixel[1] + 1) * taps; ++entry) {
        const Sizes tap = index_at(entry, filter);
        Sizes met = {pixel[0], pixel[1] / (filter[0] / groups) * filter[1] + tap[1]};
        for (size_t axis = 2; axis < large.size(); ++axis) {
          met.push_back(pixel[axis] * strides[axis] + tap[axis] * dilations[axis] -
                        pads[2 * (axis - 2)]);
        }

        const int64_t far = position_of(met, large);
        if (!is_transposed) {
          sums[near] += weights[entry] * (far < 0 ? fill : inputs[far]);
        } else if (far >= 0) {
          sums[far] += weights[entry] * inputs[near];
        }
      }
    }

    const ge::DataType type = x.GetTensorDesc().GetDataType();
    return tensor(type == ge::DT_INT8 ? ge::DT_INT32 : type, shape, sums);
  }

  Call call(const char* type, const Sizes& order) const {
    return Call(type)
        .with("strides", picked(strides, order))
        .with("dilations", picked(dilations, order))
        .with("pads", pads)
        .with("groups", groups);
  }
};

constexpr double rounding = 1e-3;

const Definition uneven = {{1, 1, 2, 1}, {1, 1, 1, 2}, {1, 0, 2, 3}, 2};

TEST(Conv2D, TakesEachLayoutAndType) {
  struct Layout {
    ge::Format x;
    Sizes x_order;
    ge::Format w;
    Sizes w_order;
  };
  for (const Layout& layout : {Layout{ge::FORMAT_NCHW, nchw, ge::FORMAT_NCHW, nchw},
                               Layout{ge::FORMAT_NCHW, nchw, ge::FORMAT_HWCN, hwcn},
                               Layout{ge::FORMAT_NHWC, nhwc, ge::FORMAT_HWCN, hwcn},
                               Layout{ge::FORMAT_NHWC, nhwc, ge::FORMAT_NHWC, nhwc}}) {
    for (const ge::DataType type : {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16, ge::DT_INT8}) {
      const ge::Tensor x = sample({2, 4, 6, 5}, type);
      const ge::Tensor w = sample({6, 2, 3, 2}, type);
      const ge::Tensor bias = sample({6}, type == ge::DT_INT8 ? ge::DT_INT32 : type);
      const ge::Tensor y = uneven.apply(x, w, values_of(bias), {2, 6, 3, 8});
      EXPECT_TRUE(uneven.call("Conv2D", layout.x_order)
                      .in("x", permuted(x, layout.x_order), layout.x)
                      .in("filter", permuted(w, layout.w_order), layout.w)
                      .in("bias", bias)
                      .gives(permuted(y, layout.x_order), rounding))
          << "formats " << layout.x << " and " << layout.w << ", type " << type;
    }
  }
}

TEST(Conv2D, FallsBackOnItsSourcesFormatsAndThenOnDataFormat) {
  const ge::Tensor x = sample({1, 4, 6, 5});
  const ge::Tensor w = sample({6, 2, 3, 2});
  const ge::Tensor y = uneven.apply(x, w, {}, {1, 6, 3, 8});
  EXPECT_TRUE(uneven.call("Conv2D", nchw)
                  .in("x", tagged(x, ge::FORMAT_NCHW))
                  .in("filter", tagged(permuted(w, hwcn), ge::FORMAT_HWCN))
                  .gives(y, rounding));
  EXPECT_TRUE(uneven.call("Conv2D", nchw)
                  .in("x", tagged(x, ge::FORMAT_NHWC), ge::FORMAT_NCHW)
                  .in("filter", w)
                  .gives(y, rounding));
  EXPECT_TRUE(uneven.call("Conv2D", nchw)
                  .with("data_format", "NCHW")
                  .in("x", x)
                  .in("filter", w)
                  .gives(y, rounding));
  EXPECT_TRUE(uneven.call("Conv2D", nhwc)
                  .in("x", permuted(x, nhwc))
                  .in("filter", permuted(w, hwcn))
                  .gives(permuted(y, nhwc), rounding));
}

TEST(Conv2D, PadsCodesWithOffsetX) {
  EXPECT_TRUE((Definition{{1, 1, 1, 1}, {1, 1, 1, 1}, {0, 0, 1, 1}}.call("Conv2D", nhwc))
                  .in("x", tensor(ge::DT_INT8, {1, 1, 2, 1}, {1, 2}))
                  .in("filter", tensor(ge::DT_INT8, {1, 2, 1, 1}, {10, 1}))
                  .with("offset_x", -3)
                  .gives(integers({1, 1, 3, 1}, {-29, 12, 17})));

  const ge::Tensor x = sample({2, 4, 6, 5}, ge::DT_INT8);
  const ge::Tensor w = sample({6, 2, 3, 2}, ge::DT_INT8);
  const ge::Tensor bias = sample({6}, ge::DT_INT32);
  Definition definition = uneven;
  Call call =
      uneven.call("Conv2D", nchw).in("x", x, ge::FORMAT_NCHW).in("filter", w).in("bias", bias);
  for (const int offset : {-128, 7, 127}) {
    definition.fill = offset;
    EXPECT_TRUE(
        call.with("offset_x", offset).gives(definition.apply(x, w, values_of(bias), {2, 6, 3, 8})));
  }
  EXPECT_TRUE(call.with("offset_x", 128).refuses("offset_x: "));
}

TEST(Conv2D, TakesInt4) {
  // The codes are -8, 7, -1 and 2, -3.
  EXPECT_TRUE((Definition{{1, 1, 1, 1}, {1, 1, 1, 1}, {0, 0, 0, 0}}.call("Conv2D", nhwc))
                  .in("x", from_bytes(ge::DT_INT4, {1, 1, 3, 1}, {0x78, 0x0F}))
                  .in("filter", from_bytes(ge::DT_INT4, {1, 2, 1, 1}, {0xD2}))
                  .gives(integers({1, 1, 2, 1}, {-37, 17})));
}

TEST(Conv2D, ChecksItsOperands) {
  const auto call = [] {
    return uneven.call("Conv2D", nhwc)
        .in("x", sample({1, 6, 5, 4}))
        .in("filter", sample({3, 2, 2, 6}));
  };
  EXPECT_TRUE(call().with("strides", {1, 1}).refuses("each of the 4 axes, got [1, 1]"));
  EXPECT_TRUE(call().with("strides", {1, 1, 2, 2}).refuses("axes 0 and 3; got [1, 1, 2, 2]"));
  EXPECT_TRUE(call().with("strides", {1, 0, 1, 1}).refuses("strides must be at least 1"));
  EXPECT_TRUE(call().with("pads", {-1, -1, -1, -1}).refuses("not negative, got [-1, -1, -1, -1]"));
  EXPECT_TRUE(call().with("groups", 1).refuses("with the channels first: x of shape [1, 4, 6, 5]"));
  EXPECT_TRUE(call().with("offset_x", 1).refuses("offset_x must be 0 for float32"));
  EXPECT_TRUE(call().with("data_format", "CHW").refuses("data_format must be one of"));
  EXPECT_TRUE(call().in("x", sample({6, 5, 4})).refuses("x must have rank 4, got shape [6, 5, 4]"));
  EXPECT_TRUE(call().in("x", sample({1, 6, 5, 4}), ge::FORMAT_HWCN).refuses("have format HWCN"));
  EXPECT_TRUE(call().in("bias", sample({5})).refuses("bias must have shape [6]"));
  EXPECT_TRUE(call().in("bias", sample({6}, ge::DT_INT32)).refuses("bias must have type float32"));
  EXPECT_TRUE(call().in("offset_w", sample({1})).refuses("offset_w is reserved"));
}

TEST(Conv3D, TakesEachLayout) {
  const Definition definition = {{1, 1, 2, 1, 1}, {1, 1, 1, 1, 2}, {1, 0, 0, 2, 1, 3}};
  const ge::Tensor x = sample({1, 2, 4, 3, 5});
  const ge::Tensor w = sample({3, 2, 2, 3, 2});
  const ge::Tensor y = definition.apply(x, w, {}, {1, 3, 2, 3, 7});
  const Sizes ndhwc = {0, 2, 3, 4, 1};
  EXPECT_TRUE(definition.call("Conv3D", {0, 1, 2, 3, 4})
                  .in("x", x, ge::FORMAT_NCDHW)
                  .in("filter", permuted(w, ndhwc), ge::FORMAT_NDHWC)
                  .gives(y, rounding));
  EXPECT_TRUE(definition.call("Conv3D", ndhwc)
                  .in("x", permuted(x, ndhwc))
                  .in("filter", permuted(w, {2, 3, 4, 1, 0}), ge::FORMAT_DHWCN)
                  .gives(permuted(y, ndhwc), rounding));
}

TEST(DepthwiseConv2D, TakesEachFormOfFilter) {
  Definition definition = uneven;
  definition.groups = 3;
  const ge::Tensor x = sample({1, 3, 6, 5});
  const ge::Tensor w = sample({6, 1, 3, 2});
  const ge::Tensor y = definition.apply(x, w, {}, {1, 6, 3, 8});

  Call call = definition.call("DepthwiseConv2D", nchw).in("x", x, ge::FORMAT_NCHW);
  EXPECT_TRUE(call.in("filter", w).gives(y, rounding));
  EXPECT_TRUE(call.in("filter", floats({1, 6, 3, 2}, values_of(w))).gives(y, rounding));
  EXPECT_TRUE(call.in("filter", floats({3, 2, 3, 2}, values_of(permuted(w, hwcn))), ge::FORMAT_HWCN)
                  .gives(y, rounding));
  EXPECT_TRUE(call.in("filter", sample({3, 2, 2, 3})).refuses("has 2 channels, but x has 3"));
}

TEST(TransposedConvolutions, FollowTheDefinition) {
  const ge::Tensor x = sample({2, 6, 3, 8});
  const ge::Tensor w = sample({6, 2, 3, 2});
  const ge::Tensor bias = sample({4});
  const auto expected = [&](int64_t height, const Numbers& added = {}) {
    return uneven.apply(x, w, added, {2, 4, height, 5}, true);
  };
  const auto call = [&](const char* type, const char* data = "x") {
    return uneven.call(type, nchw).in(data, x, ge::FORMAT_NCHW).in("filter", w);
  };

  EXPECT_TRUE(call("Conv2DTranspose")
                  .in("input_size", integers({4}, {2, 4, 6, 5}))
                  .in("bias", bias)
                  .gives(expected(6, values_of(bias)), rounding));
  EXPECT_TRUE(call("Conv2DTransposeD")
                  .with("input_size", {2, 4, 7, 5})
                  .with("output_padding", {0, 0, 1, 0})
                  .gives(expected(7), rounding));
  EXPECT_TRUE(call("Conv2DBackpropInputD", "out_backprop")
                  .with("input_size", {2, 4, 7, 5})
                  .gives(expected(7), rounding));
  EXPECT_TRUE(call("Deconvolution").with("strides", {2, 1}).gives(expected(6), rounding));
  EXPECT_TRUE(uneven.call("Conv2DBackpropInput", nhwc)
                  .in("out_backprop", permuted(x, nhwc))
                  .in("filter", permuted(w, hwcn))
                  .in("input_size", integers({4}, {2, 7, 5, 4}))
                  .gives(permuted(expected(7), nhwc), rounding));

  Call codes = call("Deconvolution").with("strides", {2, 1});
  codes.in("x", sample({2, 6, 3, 8}, ge::DT_INT8)).in("filter", sample({6, 2, 3, 2}, ge::DT_INT8));
  EXPECT_TRUE(codes.gives(integers({2, 4, 6, 5}, values_of(expected(6)))));
  EXPECT_TRUE(codes.with("offset_x", 128).refuses("offset_x: "));

  EXPECT_TRUE(
      call("Conv2DTransposeD")
          .with("input_size", {2, 4, 8, 5})
          .refuses("is [2, 4, 8, 5], but the nearest shape that y can have is [2, 4, 7, 5]"));
  EXPECT_TRUE(call("Deconvolution").in("x", x, ge::FORMAT_NHWC).refuses("x must be NCHW"));
}

TEST(TransposedConvolutions, PutOffsetXWhereCodesHaveNoPixel) {
  // The taps 10 and 1 meet the pixels 1 and 2 with the code -3 around and between them.
  EXPECT_TRUE((Definition{{1, 1, 1, 2}, {1, 1, 1, 1}, {0, 0, 0, 0}}.call("Conv2DTransposeD", nhwc))
                  .in("x", tensor(ge::DT_INT8, {1, 1, 2, 1}, {1, 2}))
                  .in("filter", tensor(ge::DT_INT8, {1, 2, 1, 1}, {10, 1}))
                  .with("input_size", {1, 1, 4, 1})
                  .with("offset_x", -3)
                  .gives(integers({1, 1, 4, 1}, {7, -29, 17, -28})));

  const ge::Tensor x = sample({2, 6, 3, 4}, ge::DT_INT8);
  const ge::Tensor w = sample({6, 2, 3, 2}, ge::DT_INT8);
  const Numbers weights = values_of(w);
  const std::pair<Definition, Sizes> cases[] = {
      {uneven, {2, 4, 7, 1}},
      {{{1, 1, 3, 4}, {1, 1, 2, 1}, {6, 0, 0, 5}, 1}, {2, 2, 6, 12}},
      {{{1, 1, 1, 1}, {1, 1, 1, 1}, {1, 1, 0, 0}, 6}, {2, 12, 3, 5}},
      {{{1, 1, 1, 1}, {1, 1, 1, 1}, {3, 2, 0, 0}, 1}, {2, 2, 0, 5}}};

  for (const auto& [definition, shape] : cases) {
    for (const int offset : {0, -7}) {
      // Every tap meets the offset, and those that meet a pixel also meet its excess over that.
      const ge::Tensor bias = sample({shape[1]}, ge::DT_INT32);
      Numbers totals = values_of(bias);
      for (size_t entry = 0; entry < weights.size(); ++entry) {
        const Sizes tap = index_at(static_cast<int64_t>(entry), shape_of(w));
        totals[tap[0] / (6 / definition.groups) * 2 + tap[1]] += offset * weights[entry];
      }
      Numbers excess = values_of(x);
      std::for_each(excess.begin(), excess.end(), [&](double& value) { value -= offset; });
      const ge::Tensor y =
          definition.apply(tensor(ge::DT_INT8, shape_of(x), excess), w, totals, shape, true);

      for (const Sizes& order : {nchw, nhwc}) {
        EXPECT_TRUE(
            definition.call("Conv2DTransposeD", order)
                .in("x", permuted(x, order), order == nchw ? ge::FORMAT_NCHW : ge::FORMAT_NHWC)
                .in("filter", permuted(w, hwcn), ge::FORMAT_HWCN)
                .in("bias", bias)
                .with("input_size", picked(shape, order))
                .with("offset_x", offset)
                .gives(permuted(y, order)))
            << ::testing::PrintToString(shape) << ", offset " << offset;
      }
    }
  }
}

TEST(Pools, TakeBothLayouts) {
  for (const Sizes& order : {nchw, nhwc}) {
    const auto pool = [&](const char* type) {
      const ge::Tensor x = floats({1, 2, 1, 5}, {1, 2, 3, 4, 5, -2, -4, -6, -8, -10});
      return Call(type)
          .in("x", permuted(x, order))
          .with("data_format", order == nchw ? "NCHW" : "NHWC")
          .with("ksize", picked({1, 1, 1, 2}, order))
          .with("strides", picked({1, 1, 1, 2}, order));
    };
    const auto gives = [&](Call call, const Numbers& values) {
      return call.gives(permuted(floats({1, 2, 1, std::ssize(values) / 2}, values), order), 1e-6);
    };

    EXPECT_TRUE(gives(pool("MaxPool").with("padding", "VALID"), {2, 4, -2, -6}));
    EXPECT_TRUE(gives(pool("MaxPool").with("padding", "SAME"), {2, 4, 5, -2, -6, -10}));
    EXPECT_TRUE(gives(pool("AvgPool").with("padding", "SAME"), {1.5, 3.5, 5, -3, -7, -10}));
    EXPECT_TRUE(gives(pool("MaxPoolV3").with("pads", {0, 0, 1, 0}), {1, 3, 5, -2, -4, -8}));
    EXPECT_TRUE(gives(pool("MaxPoolV3").with("ceil_mode", true), {2, 4, 5, -2, -6, -10}));
    EXPECT_TRUE(gives(pool("MaxPoolV3").with("pads", {0, 0, 1, 0}).with("padding_mode", "VALID"),
                      {2, 4, -2, -6}));
    EXPECT_TRUE(gives(pool("MaxPoolV3").with("global_pooling", true), {5, -2}));

    Call average = pool("AvgPoolV2").with("pads", {0, 0, 1, 0});
    EXPECT_TRUE(gives(average, {1, 2.5, 4.5, -2, -5, -9}));
    EXPECT_TRUE(gives(average.with("exclusive", false), {0.5, 2.5, 4.5, -1, -5, -9}));
    EXPECT_TRUE(gives(average.with("divisor_override", 10), {0.1, 0.5, 0.9, -0.2, -1, -1.8}));
    EXPECT_TRUE(gives(average.with("global_pooling", true), {1.5, -3}));
    EXPECT_TRUE(gives(average.with("divisor_override", 0), {3, -6}));

    EXPECT_TRUE(pool("MaxPool").with("padding", "CALCULATED").refuses("one of SAME, VALID; got"));
    EXPECT_TRUE(pool("MaxPoolV3").with("ksize", {2, 1, 1, 1}).refuses("ksize must be 1 for the"));
  }
}

TEST(AscendQuant, MultipliesAddsRoundsAndSaturates) {
  Call call = Call("AscendQuant")
                  .in("x", floats({6}, {-100, -1.25, 0.25, 0.75, 0.875, 100}))
                  .with("scale", 2.0F)
                  .with("offset", 1.0F);
  const auto codes = [](const Numbers& values) { return tensor(ge::DT_INT8, {6}, values); };
  EXPECT_TRUE(call.gives(codes({-128, -2, 2, 2, 3, 127})));
  EXPECT_TRUE(call.with("round_mode", "Floor").gives(codes({-128, -2, 1, 2, 2, 127})));
  EXPECT_TRUE(call.with("round_mode", "Ceil").gives(codes({-128, -1, 2, 3, 3, 127})));
  EXPECT_TRUE(call.with("round_mode", "Trunc").gives(codes({-128, -1, 1, 2, 2, 127})));
  EXPECT_TRUE(call.with("sqrt_mode", true).gives(codes({-128, -4, 2, 4, 4, 127})));
  EXPECT_TRUE(
      call.with("dst_type", ge::DT_INT4).gives(from_bytes(ge::DT_INT4, {6}, {0xC8, 0x42, 0x74})));
  EXPECT_TRUE(call.with("dst_type", ge::DT_INT16).refuses("DT_INT8 or DT_INT4, got DT_INT16"));
}

TEST(AscendDequant, ScalesEachChannel) {
  // The floats 0.5 and 2, under upper halves that mean nothing.
  const ge::Tensor words =
      from_bytes(ge::DT_UINT64, {2}, {0, 0, 0, 0x3F, 0, 0x40, 0, 0, 0, 0, 0, 0x40, 1, 2, 3, 4});
  const Sizes shape = {1, 2, 1, 2};
  const ge::Tensor x = integers(shape, {2, -4, 6, 8});

  Call call = Call("AscendDequant").in("x", x).in("deq_scale", words);
  EXPECT_TRUE(call.gives(floats(shape, {1, -2, 12, 16})));
  EXPECT_TRUE(call.in("x", x, ge::FORMAT_NHWC).gives(floats(shape, {1, -8, 3, 16})));
  EXPECT_TRUE(call.with("relu_flag", true).gives(floats(shape, {1, 0, 3, 16})));
  EXPECT_TRUE(call.in("deq_scale", tensor(ge::DT_FLOAT16, {1}, {3}))
                  .with("sqrt_mode", true)
                  .with("dtype", ge::DT_FLOAT16)
                  .gives(tensor(ge::DT_FLOAT16, shape, {18, 0, 54, 72})));
  EXPECT_TRUE(call.in("deq_scale", floats({1}, {3})).refuses("uint64 or float16, got float32"));
}

Call on_matrix(const char* type, const char* port = "x") {
  return Call(type).in(port, floats({2, 3}, {-1, 2, 7, 4, -5, 6}));
}

ge::Tensor matrix(const Numbers& values) {
  return floats({2, 3}, values);
}

TEST(Arithmetic, WorksElementByElement) {
  const ge::Tensor column = floats({2, 1}, {10, 20});
  EXPECT_TRUE(on_matrix("Add", "x1").in("x2", column).gives(matrix({9, 12, 17, 24, 15, 26})));
  EXPECT_TRUE(on_matrix("Mul", "x2")
                  .in("x1", integers({3}, {1, 2, -1}))
                  .gives(matrix({-1, 4, -7, 4, -10, -6})));
  EXPECT_TRUE(on_matrix("Relu").gives(matrix({0, 2, 7, 4, 0, 6})));
  EXPECT_TRUE(on_matrix("Relu6").gives(matrix({0, 2, 6, 4, 0, 6})));
  EXPECT_TRUE(
      Call("Sigmoid").in("x", floats({2}, {0, std::log(3)})).gives(floats({2}, {0.5, 0.75}), 1e-6));

  Call clip = on_matrix("ClipByValue").in("clip_value_min", floats({1}, {-2}));
  EXPECT_TRUE(clip.in("clip_value_max", floats({}, {5})).gives(matrix({-1, 2, 5, 4, -2, 5})));
  EXPECT_TRUE(
      clip.in("clip_value_max", floats({3}, {0, 1, 9})).gives(matrix({-1, 1, 7, 0, -2, 6})));

  Call bias =
      Call("BiasAdd").in("x", floats({1, 2, 2}, {1, 2, 3, 4})).in("bias", floats({2}, {10, 20}));
  EXPECT_TRUE(bias.gives(floats({1, 2, 2}, {11, 22, 13, 24})));
  EXPECT_TRUE(bias.with("data_format", "NCHW").gives(floats({1, 2, 2}, {11, 12, 23, 24})));

  Call cast = Call("Cast").in("x", tensor(ge::DT_FLOAT16, {3}, {-INFINITY, -2.75, INFINITY}));
  EXPECT_TRUE(
      cast.with("dst_type", ge::DT_INT16).gives(tensor(ge::DT_INT16, {3}, {-32768, -2, 32767})));

  EXPECT_TRUE(cast.with("dst_type", 99).refuses("dst_type: 99 is not the number of a data type"));
  EXPECT_TRUE(bias.in("bias", floats({1}, {1})).refuses("bias must have shape [2], got [1]"));
  EXPECT_TRUE(on_matrix("Add", "x1").in("x2", floats({2}, {1, 2})).refuses("[2, 3]"));
  EXPECT_TRUE(on_matrix("Add", "x1").in("x2", integers({}, {1})).refuses("x2 must have type"));
}

TEST(BatchNormalization, UsesGivenOrMeasuredStatistics) {
  const Sizes shape = {1, 2, 1, 2};
  const ge::Tensor x = floats(shape, {1, 3, 5, 11});
  const ge::Tensor mean = floats({2}, {1, 3});
  const ge::Tensor variance = floats({2}, {3, 15});
  const auto call = [&](const char* type) {
    return Call(type).in("x", x).in("scale", floats({2}, {2, 8})).in("offset", floats({2}, {0, 1}));
  };
  const auto given = [&](const char* type) {
    return call(type).in("mean", mean).in("variance", variance).with("epsilon", 1.0F);
  };

  const ge::Tensor by_rows = floats(shape, {0, 2, 5, 17});
  const ge::Tensor by_columns = floats(shape, {0, 1, 4, 17});
  EXPECT_TRUE(given("BNInfer").gives(by_rows, 1e-5));
  EXPECT_TRUE(given("BNInfer").in("x", x, ge::FORMAT_NHWC).gives(by_columns, 1e-5));

  Call inference = given("BatchNorm").with("is_training", false);
  EXPECT_TRUE(inference.gives(by_columns, 1e-5));
  EXPECT_TRUE(inference.gives(mean, 0, 3));
  EXPECT_TRUE(inference.gives(variance, 0, 4));
  EXPECT_TRUE(inference.with("data_format", "NCHW").gives(by_rows, 1e-5));

  Call training = call("BatchNorm").with("epsilon", 0.0F);
  EXPECT_TRUE(training.gives(floats(shape, {-2, -7, 2, 9}), 1e-5));
  EXPECT_TRUE(training.gives(floats({2}, {3, 7}), 1e-5, 1));
  EXPECT_TRUE(training.gives(floats({2}, {4, 16}), 1e-5, 2));

  EXPECT_TRUE(given("BatchNorm").refuses("is_training must be false"));
  EXPECT_TRUE(training.with("exponential_avg_factor", 0.5F).refuses("running statistics"));
}

TEST(ReduceMean, HasTwoDefaultsForNoAxes) {
  const ge::Tensor none = integers({0}, {});
  EXPECT_TRUE(
      on_matrix("ReduceMean").in("axes", integers({}, {0})).gives(floats({3}, {1.5, -1.5, 6.5})));
  EXPECT_TRUE(on_matrix("ReduceMeanD")
                  .with("axes", {-1})
                  .with("keep_dims", true)
                  .gives(floats({2, 1}, {8.0 / 3, 5.0 / 3}), 1e-6));
  EXPECT_TRUE(on_matrix("ReduceMean").in("axes", none).gives(matrix({-1, 2, 7, 4, -5, 6})));
  EXPECT_TRUE(on_matrix("ReduceMeanD").with("axes", Sizes()).gives(floats({}, {13.0 / 6}), 1e-6));
  EXPECT_TRUE(on_matrix("ReduceMeanD").with("axes", {2}).refuses("axis 2"));
}

TEST(MatMul, TransposesEitherSideAndAddsABias) {
  for (const ge::DataType type : {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_INT8}) {
    const ge::DataType sums = type == ge::DT_INT8 ? ge::DT_INT32 : type;
    const ge::Tensor a = tensor(type, {2, 3}, {1, 2, 3, 40, 50, 60});
    const ge::Tensor b = tensor(type, {3, 2}, {1, -1, 2, 0, 3, 4});
    for (const int flips : {0, 1, 2, 3}) {
      EXPECT_TRUE(Call(type == ge::DT_FLOAT ? "MatMul" : "MatMulV2")
                      .in("x1", flips % 2 == 1 ? permuted(a, {1, 0}) : a)
                      .in("x2", flips / 2 == 1 ? permuted(b, {1, 0}) : b)
                      .in("bias", tensor(sums, {2}, {100, 0}))
                      .with("transpose_x1", flips % 2 == 1)
                      .with("transpose_x2", flips / 2 == 1)
                      .gives(tensor(sums, {2, 2}, {114, 11, 420, 200})));
    }

    Call call = Call("MatMulV2").in("x2", b);
    EXPECT_TRUE(call.in("x1", tensor(type, {0, 3}, {})).gives(tensor(sums, {0, 2}, {})));
    EXPECT_TRUE(call.in("x1", b).refuses("cannot multiply [3, 2] by [3, 2]"));
  }

  Call offset = Call("MatMulV2").in("x1", sample({1, 1})).in("x2", sample({1, 1}));
  EXPECT_TRUE(offset.with("offset_x", 1).refuses("offset_x must be 0 for float32, got 1"));
}

TEST(SoftmaxV2, NormalisesOverAllItsAxesAtOnce) {
  Numbers logarithms;
  for (const double odds : {1, 3, 1, 1, 2, 4, 1, 7}) {
    logarithms.push_back(std::log(odds));
  }
  Call call = Call("SoftmaxV2").in("x", floats({2, 2, 2}, logarithms));
  EXPECT_TRUE(
      call.gives(floats({2, 2, 2}, {0.25, 0.75, 0.5, 0.5, 1.0 / 3, 2.0 / 3, 0.125, 0.875}), 1e-6));
  EXPECT_TRUE(call.with("axes", {0, -1})
                  .gives(floats({2, 2, 2}, {0.1, 0.3, 0.1, 0.1, 0.2, 0.4, 0.1, 0.7}), 1e-6));
  EXPECT_TRUE(call.with("axes", {2, -1}).refuses("name axis 2 twice"));
  EXPECT_TRUE(Call("SoftmaxV2")
                  .in("x", tensor(ge::DT_FLOAT16, {3}, {1, 1, 1}))
                  .with("half_to_float", true)
                  .gives(floats({3}, Numbers(3, 1.0 / 3)), 1e-6));
}

TEST(Movement, RegroupsAndReordersAxes) {
  const Numbers values = values_of(sample({24}));
  const auto call = [&](const char* type) { return Call(type).in("x", floats({2, 3, 4}, values)); };
  const auto reshape = [&](const Numbers& shape) {
    return call("Reshape").in("shape", integers({std::ssize(shape)}, shape));
  };

  EXPECT_TRUE(call("Identity").gives(floats({2, 3, 4}, values)));
  EXPECT_TRUE(call("Flatten").gives(floats({2, 12}, values)));
  EXPECT_TRUE(call("Flatten").with("axis", 3).gives(floats({24, 1}, values)));
  EXPECT_TRUE(reshape({0, -1, 2}).gives(floats({2, 6, 2}, values)));
  EXPECT_TRUE(reshape({2, -1}).with("axis", 1).gives(floats({2, 2, 6}, values)));
  EXPECT_TRUE(
      reshape({1, 3}).with("axis", 1).with("num_axes", 1).gives(floats({2, 1, 3, 4}, values)));
  EXPECT_TRUE(reshape({1}).with("axis", -1).gives(floats({2, 3, 4, 1}, values)));
  EXPECT_TRUE(reshape({5, -1}).refuses("[5, -1]"));
  EXPECT_TRUE(reshape({1}).with("num_axes", 4).refuses("num_axes must be from -1 to 3"));

  const ge::Tensor turned = permuted(floats({2, 3, 4}, values), {2, 0, 1});
  EXPECT_TRUE(call("Transpose").in("perm", integers({3}, {2, 0, 1})).gives(turned));
  EXPECT_TRUE(call("TransposeD").with("perm", {2, 0, 1}).gives(turned));
  EXPECT_TRUE(call("TransposeD").with("perm", {1, 0}).refuses("each axis of shape [2, 3, 4]"));
}

TEST(Movement, JoinsDynamicInputs) {
  const auto joining = [](const ge::Operator& node) {
    return Call(node).in("x0", floats({2, 1}, {1, 2})).in("x1", floats({2, 2}, {3, 4, 5, 6}));
  };
  const ge::Tensor joined = matrix({1, 3, 4, 2, 5, 6});
  const ge::Tensor last = integers({}, {-1});

  Call by_attribute = joining(ge::op::ConcatD("it").create_dynamic_input_x(2));
  EXPECT_TRUE(by_attribute.with("concat_dim", 1).gives(joined));
  EXPECT_TRUE(by_attribute.with("concat_dim", 0).refuses("x1 must have shape [2, 1], got [2, 2]"));
  EXPECT_TRUE(
      joining(ge::op::Concat("it").create_dynamic_input_x(2)).in("concat_dim", last).gives(joined));

  EXPECT_TRUE(joining(ge::op::ConcatV2("it").create_dynamic_input_x(2))
                  .in("concat_dim", last)
                  .gives(joined));
  EXPECT_TRUE(joining(ge::op::ConcatV2("it").create_dynamic_input_x(3))
                  .in("concat_dim", last)
                  .refuses("input 'x2' is not connected"));
}

ge::Operator convolve(const char* name, const ge::Operator& x, const ge::Tensor& w) {
  return make("Conv2D", name, {x, constant((name + std::string("_w")).c_str(), permuted(w, hwcn))})
      .SetAttr("strides", {1, 1, 1, 1})
      .SetAttr("pads", {0, 0, 0, 0});
}

// Returns the steps of a graph from x to y that is fed and checked in NHWC.
Steps checked_steps(const ge::Operator& x, const ge::Operator& y, const ge::Tensor& input,
                    const ge::Tensor& expected) {
  const Initialized initialized;
  const ge::Graph graph = ge::Graph().SetInputs({x}).SetOutputs({y});
  ge::Session session{Options()};
  Tensors outputs;
  if (session.AddGraph(0, graph) != ge::SUCCESS ||
      session.RunGraph(0, {permuted(input, nhwc)}, outputs) != ge::SUCCESS) {
    return {ge::GEGetErrorMsg()};
  }
  EXPECT_TRUE(same(outputs[0], permuted(expected, nhwc), rounding));
  EXPECT_EQ(outputs[0].GetTensorDesc().GetFormat(), ge::FORMAT_NHWC);
  return steps_of(graph);
}

const Definition bordered = {{1, 1, 1, 1}, {1, 1, 1, 1}, {1, 1, 2, 0}, 1, 3};

ge::Operator pad_as_bordered(const ge::Operator& x, ge::DataType type) {
  return make("PadV2", "pad",
              {x, constant("paddings", integers({4, 2}, {0, 0, 1, 1, 2, 0, 0, 0})),
               constant("fill", tensor(type, {}, {3}))});
}

TEST(ChannelsLast, FusesAResidualBlockAndCopiesNothing) {
  const ge::Tensor input = sample({1, 2, 4, 5});
  const ge::Tensor w = sample({2, 2, 3, 3});
  const ge::Operator x = make("Data", "x");
  const ge::Operator layer = make("BiasAdd", "biased",
                                  {convolve("conv", pad_as_bordered(x, ge::DT_FLOAT), w),
                                   constant("bias", floats({2}, {1, -2}))});
  const ge::Operator y = make("Relu", "relu", {make("Add", "sum", {x, layer})});

  Numbers values = values_of(bordered.apply(input, w, {1, -2}, {1, 2, 4, 5}));
  const Numbers residual = values_of(input);
  for (size_t index = 0; index < values.size(); ++index) {
    values[index] = std::max(values[index] + residual[index], 0.0);
  }
  EXPECT_EQ(checked_steps(x, y, input, floats({1, 2, 4, 5}, values)),
            Steps{"Pad+Conv+Add+Add+Relu"});
}

TEST(ChannelsLast, JoinsLayersInPlace) {
  const ge::Tensor input = sample({1, 2, 4, 5});
  const ge::Tensor first = sample({16, 2, 3, 3});
  const ge::Tensor second = sample({32, 2, 3, 3});
  const ge::Operator x = make("Data", "x");
  const ge::Operator pad = pad_as_bordered(x, ge::DT_FLOAT);
  const ge::Operator y = ge::op::ConcatD("joined")
                             .create_dynamic_input_x(2)
                             .set_dynamic_input_x(0, convolve("first", pad, first))
                             .set_dynamic_input_x(1, convolve("second", pad, second))
                             .set_attr_concat_dim(3);

  Numbers values = values_of(bordered.apply(input, first, {}, {1, 16, 4, 5}));
  const Numbers more = values_of(bordered.apply(input, second, {}, {1, 32, 4, 5}));
  values.insert(values.end(), more.begin(), more.end());
  EXPECT_EQ(checked_steps(x, y, input, floats({1, 48, 4, 5}, values)),
            (Steps{"Pad+Conv", "Pad+Conv"}));
}

TEST(ChannelsLast, RunsAQuantisedLayerWithNoPaddedCopy) {
  const ge::Tensor input = sample({1, 2, 4, 5});
  const ge::Tensor w = sample({2, 2, 3, 3}, ge::DT_INT8);
  const ge::Operator x = make("Data", "x");
  const ge::Operator codes =
      make("AscendQuant", "codes", {x}).SetAttr("scale", 1.0F).SetAttr("offset", 0.0F);
  const ge::Operator sums =
      convolve("conv", pad_as_bordered(codes, ge::DT_INT8), w).SetAttr("offset_x", 3);
  const ge::Operator y =
      make("AscendDequant", "y", {sums, constant("scales", tensor(ge::DT_FLOAT16, {2}, {1, 2}))});

  Numbers values = values_of(bordered.apply(input, w, {}, {1, 2, 4, 5}));
  std::for_each(values.begin() + 20, values.end(), [](double& value) { value *= 2; });
  EXPECT_EQ(checked_steps(x, y, input, floats({1, 2, 4, 5}, values)),
            (Steps{"AffineQuantize", "Pad+ConvInteger", "DequantizeLinear"}));
}

TEST(ChannelsLast, RunsTransposedCodesOnTheIntegerKernels) {
  const Definition doubling = {{1, 1, 2, 2}, {1, 1, 1, 1}, {1, 1, 1, 1}};
  const ge::Tensor input = sample({1, 2, 4, 5}, ge::DT_INT8);
  const ge::Tensor w = sample({2, 3, 4, 4}, ge::DT_INT8);
  const ge::Operator x = make("Data", "x");
  const ge::Operator y = make("Conv2DTransposeD", "y", {x, constant("w", permuted(w, hwcn))})
                             .SetAttr("input_size", {1, 8, 10, 3})
                             .SetAttr("strides", {1, 2, 2, 1})
                             .SetAttr("pads", doubling.pads);
  EXPECT_EQ(checked_steps(x, y, input, doubling.apply(input, w, {}, {1, 3, 8, 10}, true)),
            (Steps{"Pad", "Pad+ConvInteger"}));
}

}  // namespace
}  // namespace stridewise::graph_mode
