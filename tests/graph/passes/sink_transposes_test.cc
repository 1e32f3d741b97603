#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

// As converters from TensorFlow write it.
struct ChannelsLast : Network {
  ValueId x = feed("x", uniform({2, 7, 6, 16}));

  ValueId to_first(ValueId value) {
    return node("Transpose", {value}, {{"perm", Integers{0, 3, 1, 2}}});
  }
  ValueId to_last(ValueId value) {
    return node("Transpose", {value}, {{"perm", Integers{0, 2, 3, 1}}});
  }

  ValueId layer(ValueId value, const Dims& w = {16, 16, 1, 1}) {
    return to_last(conv(to_first(value), w));
  }

  // Copies count too.
  std::vector<std::string> steps_to(ValueId last) {
    output(last);
    checked_steps();
    std::vector<std::string> types;
    for (const LayerProfile& step : compile().profile(inputs)) {
      types.push_back(step.type);
    }
    return types;
  }
};

TEST(SinkTransposes, LetsALayerTakeItsBiasResidualAndActivation) {
  ChannelsLast net;
  ValueId y = net.node("Add", {net.layer(net.x), net.constant(net.uniform(16))});
  y = net.node("Relu", {net.node("Add", {net.x, y})});
  y = net.layer(y);
  EXPECT_THAT(net.steps_to(net.node("Mul", {y, net.node("Sigmoid", {y})})),
              ElementsAre("Conv+Add+Add+Relu", "Conv+Silu"));
}

TEST(SinkTransposes, StopsAtATransformersTokens) {
  for (const bool is_picture : {true, false}) {
    Network net;
    ValueId x = is_picture ? net.conv(net.feed("x", net.uniform({2, 3, 4, 5})), {16, 3, 1, 1})
                           : net.conv(net.feed("x", net.uniform({2, 3, 20})), {16, 3, 1});
    x = is_picture ? net.node("Reshape", {x, net.list({2, 16, 20})}) : x;
    x = net.node("Transpose", {x}, {{"perm", Integers{0, 2, 1}}});
    for (int block = 0; block < 2; ++block) {
      const ValueId y = net.node("MatMul", {x, net.constant(net.uniform({16, 16}))});
      x = net.node("Add", {x, net.node("Add", {y, net.constant(net.uniform(16))})});
    }
    net.output(x);
    EXPECT_THAT(net.checked_steps(), ElementsAre("Conv", "MatMul+Add+Add", "MatMul+Add+Add"));
  }
}

TEST(SinkTransposes, LetsAConvolutionTakeAPad) {
  ChannelsLast net;
  const ValueId first = net.node("Pad", {net.x, net.list({0, 1, 2, 0, 0, 3, 0, 0})});
  const ValueId second = net.node(
      "Pad", {net.layer(first, {16, 16, 3, 3}), net.list({1, 0}), no_value, net.list({-2})},
      {{"mode", "edge"}});
  EXPECT_THAT(net.steps_to(net.layer(second, {4, 16, 2, 2})), ElementsAre("Pad+Conv", "Pad+Conv"));
}

TEST(SinkTransposes, LetsAConcatenationBeWrittenInPlace) {
  ChannelsLast net;
  const ValueId joined =
      net.node("Concat", {net.layer(net.x), net.layer(net.x)}, {{"axis", int64_t{-1}}});
  EXPECT_THAT(net.steps_to(net.layer(joined, {4, 32, 1, 1})), ElementsAre("Conv", "Conv", "Conv"));
}

TEST(SinkTransposes, LetsQuantizedLayersBeIntegers) {
  ChannelsLast net;
  const auto rounded = [&](ValueId value, double scale) {
    const std::vector<ValueId> codec = {net.number(scale), net.number(3, DType::int8)};
    return net.node("DequantizeLinear",
                    {net.node("QuantizeLinear", {value, codec[0], codec[1]}), codec[0], codec[1]});
  };
  const auto layer = [&](ValueId value) {
    const ValueId w =
        net.node("DequantizeLinear",
                 {net.constant(net.codes({16, 16, 1, 1}, DType::int8)), net.number(1.0 / 256)});
    return rounded(net.to_last(net.node("Conv", {net.to_first(value), w})), 1.0 / 32);
  };
  const ValueId x = rounded(net.x, 1.0 / 64);
  EXPECT_THAT(
      net.steps_to(rounded(net.node("Add", {layer(layer(x)), x}), 1.0 / 16)),
      ElementsAre("QuantizeLinear", "QLinearConv", "QLinearConv+QLinearAdd", "DequantizeLinear"));
}

TEST(SinkTransposes, MovesANormalizationsChannels) {
  const auto steps = [](bool has_product) {
    Network net;
    ValueId y = net.feed("x", net.uniform({2, 5, 5}));
    y = has_product ? net.node("MatMul", {y, net.constant(net.uniform({5, 5}))}) : y;
    y = net.node("Transpose", {y}, {{"perm", Integers{0, 2, 1}}});
    net.output(net.node("Relu", {net.batch_normalization(y, 5)}));
    return net.checked_steps();
  };
  EXPECT_THAT(steps(true), ElementsAre("MatMul+BatchNormalization+Relu"));
  EXPECT_THAT(steps(false), ElementsAre("BatchNormalization+Relu"));
}

TEST(SinkTransposes, KeepsAPairThatTheDataCouldRefuse) {
  ChannelsLast net;
  net.output(net.to_last(net.to_first(net.input("any"))));
  EXPECT_REFUSED(net.compile().prepare_shapes({{"x", {1, 1, 1, 1}}, {"any", {2, 3}}}),
                 "perm must name");
}

}  // namespace
}  // namespace stridewise::testing
