#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

// DequantizeLinear -> Conv -> QuantizeLinear. Its scales are powers of two, so the float graph is
// exact and the integer one must agree with it in every code.
struct Group {
  DType x_dtype = DType::uint8;
  int64_t weight_axis = 0;
  bool has_zero_points = true;
  bool has_float_bias = false;
  std::string activation{};
  float y_scale = 1.0F / 4;

  std::vector<std::string> steps() const {
    Network net;
    const auto zero_point = [&](const Dims& shape, DType dtype) {
      return has_zero_points ? net.constant(net.codes(shape, dtype)) : no_value;
    };

    const ValueId x = net.node("DequantizeLinear", {net.feed("x", net.codes({2, 4, 6, 5}, x_dtype)),
                                                    net.number(1.0 / 32), zero_point({}, x_dtype)});
    const ValueId w_scales =
        net.constant(Tensor::of<float>({1 / 64.F, 1 / 128.F, 1 / 64.F, 1 / 256.F}));
    const ValueId w = net.node(
        "DequantizeLinear",
        {net.constant(net.codes({4, 4, 3, 3}, DType::int8)), w_scales, zero_point(4, DType::int8)},
        {{"axis", weight_axis}});
    const ValueId bias = has_float_bias
                             ? net.constant(Tensor::of<float>({0.5, -3, 1.25, 0.0078125}))
                             : net.node("DequantizeLinear",
                                        {net.constant(Tensor::of<int32_t>({700, -9000, 3, 12345})),
                                         net.node("Mul", {w_scales, net.number(1.0 / 32)})},
                                        {{"axis", int64_t{0}}});

    ValueId y = net.node("Conv", {x, w, bias}, {{"pads", Integers{1, 0, 1, 2}}});
    if (activation == "Clip") {
      y = net.node("Clip", {y, net.number(-1.1), net.number(6)});
    } else if (!activation.empty()) {
      y = net.node(activation, {y});
    }
    net.output(net.node("QuantizeLinear", {y, net.number(y_scale), zero_point({}, x_dtype)}));
    return net.checked_steps(0);
  }
};

TEST(QuantizedFusion, MakesAnIntegerConvolution) {
  const auto fused = ElementsAre("QLinearConv");
  EXPECT_THAT(Group{}.steps(), fused);
  EXPECT_THAT(Group{.x_dtype = DType::int8}.steps(), fused);
  EXPECT_THAT(Group{.weight_axis = -4}.steps(), fused);
  EXPECT_THAT(Group{.has_zero_points = false}.steps(), fused);
  EXPECT_THAT(Group{.has_float_bias = true}.steps(), fused);
}

TEST(QuantizedFusion, TakesAnActivationAlong) {
  EXPECT_THAT(Group{.activation = "LeakyRelu"}.steps(), ElementsAre("QLinearConv+LeakyRelu"));
  EXPECT_THAT(Group{.activation = "Relu"}.steps(), ElementsAre("QLinearConv+Relu"));
  EXPECT_THAT(Group{.activation = "Clip"}.steps(), ElementsAre("QLinearConv+Clip"));
}

TEST(QuantizedFusion, StaysOutWhereIntegersCannotDoIt) {
  EXPECT_THAT(Group{.weight_axis = 1}.steps(),
              ElementsAre("DequantizeLinear", "Conv", "QuantizeLinear"));
  EXPECT_THAT((Group{.x_dtype = DType::int16, .has_zero_points = false}.steps()), Contains("Conv"));
}

TEST(QuantizedFusion, ALayerThatStaysInFloatsSaysWhy) {
  const auto reason = [](double output_scale) {
    Network net;
    const ValueId x = net.feed("x", net.codes({1, 2, 3}, DType::uint8));
    const ValueId w = net.constant(net.codes({2, 2, 1}, DType::int8));
    const ValueId y =
        net.node("Relu", {net.node("Conv", {net.node("DequantizeLinear", {x, net.number(1)}),
                                            net.node("DequantizeLinear", {w, net.number(1)})})});
    net.output(output_scale == 0 ? y : net.node("QuantizeLinear", {y, net.number(output_scale)}));
    std::string why = net.compile().profile(net.inputs).at(1).why_float;
    EXPECT_THAT(net.objections(), ElementsAre(why));
    return why;
  };
  EXPECT_THAT(reason(0), ::testing::HasSubstr("before a QuantizeLinear"));
  EXPECT_THAT(reason(-1), ::testing::HasSubstr("positive scale"));
}

TEST(QuantizedFusion, StaysOutIfTheBiasIsFinerThanTheSums) {
  Network net;
  const ValueId one = net.number(1);
  const ValueId x = net.feed("x", Tensor::of<uint8_t>({0, 1}).reshape({1, 1, 2}));
  const ValueId w = net.constant(Tensor::full({1, 1, 1}, 1, DType::int8));
  const ValueId y = net.node(
      "Conv", {net.node("DequantizeLinear", {x, one}), net.node("DequantizeLinear", {w, one}),
               net.constant(Tensor::of<float>({0.25}))});
  net.output(net.node("QuantizeLinear", {y, net.number(0.125)}));
  EXPECT_THAT(to_vector<uint8_t>(net.compile().run(net.inputs)[0]), ElementsAre(2, 10));
}

TEST(QuantizedFusion, TakesAPadThatHoldsTheZeroPointOrCopies) {
  const auto steps = [](const std::string& mode, int fill, const Integers& own_pads) {
    Network net;
    const ValueId x = net.node("Pad",
                               {net.feed("x", net.codes({1, 3, 6}, DType::uint8)),
                                net.list({0, 0, 2, 0, 0, 1}), net.number(fill, DType::uint8)},
                               {{"mode", mode}});
    net.output(
        net.node("ConvInteger",
                 {x, net.constant(net.codes({2, 3, 3}, DType::int8)), net.number(7, DType::uint8)},
                 {{"pads", own_pads}}));
    return net.checked_steps(0);
  };
  EXPECT_THAT(steps("constant", 7, {1, 1}), ElementsAre("Pad+ConvInteger"));
  EXPECT_THAT(steps("reflect", 0, {0, 0}), ElementsAre("Pad+ConvInteger"));
  EXPECT_THAT(steps("constant", 0, {0, 0}), ElementsAre("Pad", "ConvInteger"));
}

}  // namespace
}  // namespace stridewise::testing
