#include "graph/network.h"
#include "graph/operators/options.h"
#include "graph/passes/passes.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

struct TextLine : Network {
  ValueId x = feed("x", uniform({1, 16, 12, 30}));

  // It halves the height.
  ValueId depthwise(ValueId value, const Integers& strides = {2, 1}) {
    return conv(value, {16, 1, 3, 3},
                {{"group", int64_t{16}}, {"strides", strides}, {"pads", Integers{1, 1, 1, 1}}});
  }

  // Copies count too.
  std::vector<std::string> types_up_to(ValueId last, double tolerance = 1e-5) {
    output(last);
    checked_steps(tolerance);
    std::vector<std::string> types;
    for (const LayerProfile& step : compile().profile(inputs)) {
      types.push_back(step.type);
    }
    return types;
  }

  // Of the first layer.
  Dims first_shape() const {
    const std::vector<LayerProfile> steps = compile().profile(inputs);
    const auto is_layer = [](const LayerProfile& step) {
      return step.type.find("Conv") != std::string::npos;
    };
    return std::ranges::find_if(steps, is_layer)->output_shape;
  }
};

const Dims turned_shape = {1, 16, 30, 6};
const Dims upright_shape = {1, 16, 6, 30};

TEST(TurnWideMaps, KeepsEveryFusionAndCopiesOnlyTheResult) {
  TextLine net;
  const ValueId first = net.node("Relu", {net.batch_normalization(net.depthwise(net.x), 16)});
  const ValueId padded = net.node("Pad", {first, net.list({0, 0, 1, 3, 0, 0, 0, 1})});
  const ValueId second = net.node("Add", {net.conv(padded, {16, 16, 2, 5}), first});
  const ValueId gate =
      net.node("Sigmoid", {net.conv(net.node("GlobalAveragePool", {second}), {16, 16, 1, 1})});
  const ValueId third = net.conv(net.node("Mul", {second, gate}), {32, 16, 1, 1});
  EXPECT_THAT(net.types_up_to(third),
              ElementsAre("Conv+BatchNormalization+Relu", "Pad+Conv+Add+GlobalAveragePool",
                          "Conv+Sigmoid", "Mul+Conv", "Copy"));
  EXPECT_EQ(net.first_shape(), turned_shape);
}

TEST(TurnWideMaps, SwapsEveryListOfAWindow) {
  const AttributeList window = {{"kernel_shape", Integers{2, 3}},
                                {"strides", Integers{3, 2}},
                                {"dilations", Integers{1, 2}},
                                {"pads", Integers{0, 2, 1, 1}}};
  const auto with = [&](const std::string& name, const graph::Attributes::Attribute& value) {
    AttributeList list = window;
    list.emplace_back(name, value);
    return list;
  };

  TextLine net;
  const ValueId y = net.depthwise(net.x);
  const ValueId w = net.constant(net.uniform({16, 16, 2, 3}));
  net.output(net.node("Conv", {y, w}, window));
  net.output(net.node("ConvTranspose", {y, w}, with("output_padding", Integers{2, 1})));
  net.output(net.node("ConvTranspose", {y, w}, with("output_shape", Integers{1, 16, 16, 60})));
  net.output(net.node("MaxPool", {y}, with("ceil_mode", int64_t{1})));
  net.output(net.node("AveragePool", {y}, with("count_include_pad", int64_t{1})));
  net.checked_steps();
  EXPECT_EQ(net.first_shape(), turned_shape);
}

TEST(TurnWideMaps, ShowsOtherNodesTheMapUpright) {
  TextLine net;
  const ValueId y = net.depthwise(net.x);
  net.output(net.node("MaxPool", {y}, {{"kernel_shape", Integers{2, 3}}}, 2) + 1);
  net.output(net.node("Shape", {y}));
  net.output(net.node("Flatten", {y}));
  net.output(net.node("Softmax", {y}));
  net.output(net.depthwise(net.node("Resize", {y, no_value, no_value, net.list({1, 16, 9, 40})})));
  for (graph::Terminal& output : net.graph.outputs) {
    output.has_type = false;
  }
  net.checked_steps();
  EXPECT_EQ(net.first_shape(), turned_shape);
}

TEST(TurnWideMaps, JoinsTheTransposesOfAChannelsLastNetwork) {
  TextLine net;
  ValueId y = net.feed("last", net.uniform({1, 12, 30, 16}));
  for (int layer = 0; layer < 2; ++layer) {
    y = net.depthwise(net.node("Transpose", {y}, {{"perm", Integers{0, 3, 1, 2}}}));
    y = net.node("Relu", {net.node("Transpose", {y}, {{"perm", Integers{0, 2, 3, 1}}})});
  }
  EXPECT_THAT(net.types_up_to(y), ElementsAre("Conv+Relu", "Conv+Relu", "Copy"));
  EXPECT_EQ(net.first_shape(), turned_shape);
}

TEST(TurnWideMaps, LetsQuantizedLayersBeIntegers) {
  TextLine net;
  const auto rounded = [&](ValueId value) {
    const ValueId scale = net.number(1.0 / 32);
    const ValueId zero = net.number(3, DType::int8);
    return net.node("DequantizeLinear",
                    {net.node("QuantizeLinear", {value, scale, zero}), scale, zero});
  };
  const ValueId w = net.node(
      "DequantizeLinear",
      {net.constant(net.codes({16, 1, 3, 2}, DType::int8)), net.constant(Tensor::full(16, 0x1p-8))},
      {{"axis", int64_t{0}}});
  const ValueId y = rounded(
      net.node("Conv", {rounded(net.x), w}, {{"group", int64_t{16}}, {"strides", Integers{2, 1}}}));
  EXPECT_THAT(
      net.types_up_to(rounded(net.node("MaxPool", {y}, {{"kernel_shape", Integers{1, 2}}}))),
      ElementsAre("QuantizeLinear", "QLinearConv", "MaxPool", "DequantizeLinear", "Copy"));
  EXPECT_EQ(net.first_shape(), Dims({1, 16, 29, 5}));
}

TEST(TurnWideMaps, KeepsAnAxisCausal) {
  TextLine net;
  const ValueId past = net.feed("past", net.uniform({1, 16, 6, 2}));
  const ValueId joined = net.node("Concat", {past, net.depthwise(net.x)}, {{"axis", int64_t{3}}});
  net.output(net.conv(joined, {16, 16, 3, 3}));

  const graph::Graph compiled = graph::compile(net.graph, {});
  const auto last = std::ranges::find(compiled.nodes.rbegin(), compiled.nodes.rend(),
                                      graph::Op::Conv, &graph::Node::op);
  EXPECT_TRUE(last->is_turned);
  EXPECT_EQ(last->options_as<graph::ConvAttributes>().causal, CausalAxes().set(0));
}

TEST(TurnWideMaps, LeavesOtherNetworksUpright) {
  TextLine even;
  even.output(even.depthwise(even.x, {2, 2}));
  EXPECT_EQ(even.first_shape(), Dims({1, 16, 6, 15}));

  TextLine dense;
  dense.output(dense.conv(dense.x, {16, 16, 2, 1}, {{"strides", Integers{2, 1}}}));
  EXPECT_EQ(dense.first_shape(), upright_shape);

  TextLine thin;
  thin.output(thin.conv(thin.depthwise(thin.x), {8, 16, 1, 1}));
  EXPECT_EQ(thin.first_shape(), upright_shape);

  // Its height may be anything, as where that is time.
  TextLine tall;
  tall.graph.inputs[0].port.shape->back().size = 30;
  tall.output(tall.depthwise(tall.x));
  EXPECT_EQ(tall.first_shape(), upright_shape);
}

TEST(TurnWideMaps, SaysSoInAnError) {
  TextLine net;
  net.output(net.conv(net.depthwise(net.x), {16, 16, 7, 1}));
  EXPECT_REFUSED(net.compile().run(net.inputs), "runs with height and width swapped");
}

}  // namespace
}  // namespace stridewise::testing
