#include <algorithm>
#include <cmath>

#include "ascend/ge/client.h"
#include "ascend/ge/reference.h"

namespace stridewise::graph_mode {
namespace {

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

Call sum_of_two(ge::DataType type, const Numbers& values) {
  return Call("Conv2D")
      .with("strides", {1, 1, 1, 1})
      .with("pads", {0, 0, 0, 0})
      .in("x", tensor(type, {1, 1, 1, 2}, values), ge::FORMAT_NCHW)
      .in("filter", tensor(type, {1, 1, 1, 2}, {1, 1}), ge::FORMAT_NCHW);
}

TEST(Conv2D, HonoursOrRefusesTheDescriptionOfItsOutput) {
  const Sizes one = {1, 1, 1, 1};
  const auto halves = [] { return sum_of_two(ge::DT_FLOAT16, {2048, 1}); };
  EXPECT_TRUE(halves().out(desc({}, ge::DT_FLOAT)).gives(floats(one, {2049})));
  EXPECT_TRUE(halves().out(desc({}, ge::DT_INT32)).refuses("described as DT_INT32"));
  EXPECT_TRUE(halves().out(ge::TensorDesc(ge::Shape(), ge::FORMAT_NHWC)).refuses("as NHWC"));
  EXPECT_TRUE(Call("Relu")
                  .in("x", floats({1}, {1}))
                  .out(desc({}, ge::DT_FLOAT16))
                  .refuses("described as DT_FLOAT16, but the result is DT_FLOAT"));

  // Placeholders, as the vendor's samples pass them.
  EXPECT_TRUE(halves()
                  .out(ge::TensorDesc(ge::Shape(), ge::FORMAT_NCHW))
                  .gives(tensor(ge::DT_FLOAT16, one, {2048})));
  EXPECT_TRUE(
      sum_of_two(ge::DT_INT8, {100, 100}).out(desc({}, ge::DT_INT8)).gives(integers(one, {200})));
}

TEST(Conv2D, IsStrictInAPrecisionModeThatKeepsItsType) {
  const auto uses_winograd = [](const Options& of_session, const Options& of_graph) {
    Numbers weights(count_of({3, 3, 64, 64}));
    std::ranges::generate(weights, [angle = 0.0]() mutable { return std::sin(angle += 0.37); });
    const ge::Operator x = make("Data", "x");
    ge::Operator conv = make("Conv2D", "conv", {x, constant("w", floats({3, 3, 64, 64}, weights))});
    conv.SetAttr("strides", Sizes{1, 1, 1, 1}).SetAttr("pads", Sizes{1, 1, 1, 1});
    const ge::Graph graph = ge::Graph().SetInputs({x}).SetOutputs({conv});

    const Initialized initialized;
    ge::Session session(of_session);
    Tensors outputs;
    EXPECT_EQ(session.AddGraph(0, graph, of_graph), ge::SUCCESS);
    EXPECT_EQ(session.RunGraph(0, {sample({1, 28, 28, 64})}, outputs), ge::SUCCESS);
    return static_cast<bool>(contains(dump_of(graph), "winograd"));
  };

  const Options keeps = {{"ge.exec.precision_mode", "must_keep_origin_dtype"}};
  EXPECT_TRUE(uses_winograd({}, {}));
  EXPECT_FALSE(uses_winograd(keeps, {}));
  EXPECT_FALSE(uses_winograd({}, {{"ge.exec.precision_mode_v2", "origin"}}));
  EXPECT_TRUE(uses_winograd(keeps, {{"ge.exec.precision_mode", "force_fp16"}}));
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

}  // namespace
}  // namespace stridewise::graph_mode
