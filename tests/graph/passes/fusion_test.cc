#include <numbers>

#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

const AttributeList pads_of_one = {{"pads", Integers{1, 1, 1, 1}}};

// A network that starts with a convolution whose output is [2, 4, 5, 4].
struct AfterConv : Network {
  ValueId x = feed("x", uniform({2, 3, 7, 6}));
  ValueId y = conv(x, {4, 3, 3, 3});

  std::vector<std::string> steps_to(ValueId last) {
    output(last);
    return checked_steps();
  }
};

std::vector<std::string> pad_then_conv(const Integers& pads, const std::string& mode, float value,
                                       const AttributeList& conv_attributes = {}) {
  Network net;
  const ValueId x = net.feed("x", net.uniform({2, 3, 7, 6}));
  const ValueId padded = net.node("Pad", {x, net.list(pads), net.number(value)}, {{"mode", mode}});
  net.output(net.conv(padded, {4, 3 + pads[1] + pads[5], 3, 3}, conv_attributes));
  return net.checked_steps();
}

TEST(PadFusion, TakesAnyModeOrValueWhereTheConvolutionAddsNone) {
  for (const char* mode : {"constant", "reflect", "edge", "wrap"}) {
    EXPECT_THAT(pad_then_conv({0, 0, 2, -1, 0, 0, 9, 1}, mode, 5), ElementsAre("Pad+Conv")) << mode;
  }
}

TEST(PadFusion, AddsZeroPadsTogether) {
  const auto fused = ElementsAre("Pad+Conv");
  EXPECT_THAT(pad_then_conv({0, 0, 2, 0, 0, 0, 1, 3}, "constant", 0, pads_of_one), fused);
  EXPECT_THAT(
      pad_then_conv({0, 0, -2, 0, 0, 0, 1, 3}, "constant", 0, {{"pads", Integers{0, 1, 1, 1}}}),
      fused);
  EXPECT_THAT(pad_then_conv({0, 0, 1, 0, 0, 0, 0, 1}, "constant", 0,
                            {{"auto_pad", "SAME_LOWER"}, {"strides", Integers{2, 2}}}),
              fused);
}

TEST(PadFusion, StaysOutWhereTheResultWouldChange) {
  const auto apart = ElementsAre("Pad", "Conv");
  EXPECT_THAT(pad_then_conv({0, 0, -1, 0, 0, 0, 0, 0}, "constant", 0, pads_of_one), apart);
  EXPECT_THAT(pad_then_conv({0, 0, 1, 1, 0, 0, 1, 1}, "constant", 5, pads_of_one), apart);
  EXPECT_THAT(pad_then_conv({0, 0, 1, 1, 0, 0, 1, 1}, "edge", 0, pads_of_one), apart);
  EXPECT_THAT(pad_then_conv({0, 1, 0, 0, 0, 0, 0, 0}, "constant", 0), apart);
  EXPECT_THAT(pad_then_conv({1, 0, 0, 0, 0, 0, 0, 0}, "constant", 0), apart);
}

TEST(PadFusion, IsDecidedAnewForEachSetOfRunTimePads) {
  Network net;
  const Tensor pads = Tensor::full(4, 0, DType::int64);
  const ValueId padded = net.node("Pad", {net.feed("x", net.uniform({1, 3, 7, 6})),
                                          net.feed("pads", pads), no_value, net.list({2, 3})});
  net.output(net.node("Relu", {net.conv(padded, {4, 3, 3, 3}, pads_of_one)}));
  net.output(net.conv(padded, {4, 3, 3, 3}, pads_of_one));
  const graph::Program optimized = net.compile();
  const graph::Program written = net.compile({.optimize = false});

  for (const int64_t before : {1, 2, -1, 0, 3, -1, 1}) {
    pads.set(0, before);
    pads.set(2, 3 - before);
    for (const int output : {0, 1}) {
      EXPECT_TRUE(
          is_close(optimized.run(net.inputs)[output], written.run(net.inputs)[output], 1e-6));
    }
    const std::vector<std::string> steps = Network::step_types(optimized, net.inputs);
    if (before < 0) {
      EXPECT_THAT(steps, ElementsAre("Pad", "Conv+Relu", "Pad", "Conv"));
    } else {
      EXPECT_THAT(steps, ElementsAre("Pad+Conv+Relu", "Pad+Conv"));
    }
  }
}

TEST(RectifiedInputs, KeepSmallWindowsOffWinograd) {
  const auto algorithm_after = [](const char* activation) {
    Network net;
    const ValueId x = net.conv(net.feed("x", net.uniform({1, 2, 40, 40})), {6, 2, 1, 1});
    const ValueId half = net.node(activation, {x});
    const ValueId y = net.conv(net.node("Concat", {half, half}, {{"axis", 1}}), {64, 12, 3, 3});
    net.output(net.node("GlobalMaxPool", {y}));
    const auto plan = last_plan(net.compile(), net.inputs);
    return plan->steps[plan->steps.size() - 2].step.algorithm;
  };
  EXPECT_THAT(algorithm_after("Tanh"), ::testing::StartsWith("winograd"));
  EXPECT_EQ(algorithm_after("Relu"), "direct/filters");
}

TEST(PadFusion, ReportsThePadsOwnFault) {
  EXPECT_REFUSED(pad_then_conv({0, 0, -8, 0, 0, 0, 0, 0}, "edge", 0), "node 'n0' (Pad)");
}

TEST(ScaleFolding, TakesNormalizationAndPerChannelArithmetic) {
  AfterConv net;
  ValueId y = net.batch_normalization(net.y, 4);
  y = net.node("Mul", {net.constant(net.uniform({4, 1, 1})), y});
  y = net.node("Add", {y, net.constant(net.uniform({1, 4, 1, 1}))});
  y = net.node("Div", {net.node("Sub", {net.number(2), y}), net.number(3)});
  EXPECT_THAT(net.steps_to(y), ElementsAre("Conv+BatchNormalization+Mul+Add+Sub+Div"));
}

TEST(ScaleFolding, EndsAChainAtAValueWithOtherReadersOrAtAnOverflow) {
  AfterConv shared;
  const ValueId doubled = shared.node("Mul", {shared.y, shared.number(2)});
  shared.output(doubled);
  EXPECT_THAT(shared.steps_to(shared.node("Add", {doubled, shared.number(1)})),
              ElementsAre("Conv+Mul", "Add"));

  // The second product follows as an activation. In the weights it would give NaN for infinity.
  AfterConv net;
  const ValueId huge = net.node("Mul", {net.y, net.number(1e30)});
  EXPECT_THAT(net.steps_to(net.node("Mul", {huge, net.number(1e30)})), ElementsAre("Conv+Mul+Mul"));
  EXPECT_THAT(net.objections(), Contains("a weight or a bias would not be finite"));
}

TEST(ScaleFolding, TakesNumbersIntoTheNextLayerWherePaddingAllows) {
  const auto steps = [](const char* first, bool shifts, const AttributeList& attributes) {
    Network net;
    const ValueId x = net.node(first, {net.feed("x", net.uniform({2, 3, 7, 6}))});
    const ValueId scaled = net.node("Mul", {net.number(-1.7), x});
    const ValueId y = net.conv(shifts ? net.node("Add", {scaled, net.number(0.4)}) : scaled,
                               {4, 3, 3, 3}, attributes);
    net.output(net.batch_normalization(y, 4));
    return net.checked_steps();
  };
  EXPECT_THAT(steps("Relu", true, {}), ElementsAre("Relu", "Mul+Add+Conv+BatchNormalization"));
  EXPECT_THAT(steps("Relu", false, pads_of_one),
              ElementsAre("Relu", "Mul+Conv+BatchNormalization"));
  EXPECT_THAT(steps("Relu", true, pads_of_one),
              ElementsAre("Relu+Mul+Add", "Conv+BatchNormalization"));
  EXPECT_THAT(steps("Identity", true, {}), ElementsAre("Mul+Add", "Conv+BatchNormalization"));
}

TEST(ScaleFolding, FindsTheChannelsOfGroupedTransposedWeights) {
  Network net;
  const ValueId y =
      net.node("ConvTranspose",
               {net.feed("x", net.uniform({1, 4, 5})), net.constant(net.uniform({4, 3, 2}))},
               {{"group", int64_t{2}}, {"strides", Integers{2}}});
  net.output(net.node("Relu", {net.batch_normalization(y, 6)}));
  EXPECT_THAT(net.checked_steps(), ElementsAre("ConvTranspose+BatchNormalization+Relu"));
}

TEST(ScaleFolding, LeavesSharedWeightsAlone) {
  AfterConv net;
  net.output(net.batch_normalization(net.y, 4));
  EXPECT_THAT(net.steps_to(net.node("Conv", net.graph.nodes[0].inputs)),
              ElementsAre("Conv+BatchNormalization", "Conv"));
}

TEST(ScaleFolding, StaysOutWhereTheResultWouldChange) {
  const auto times = [](const Tensor& factor) {
    AfterConv net;
    return net.steps_to(net.node("Mul", {net.y, net.constant(factor)}));
  };
  // The first runs along the width, which is as long as there are channels.
  EXPECT_THAT(times(Network().uniform(4)), ElementsAre("Conv", "Mul"));
  EXPECT_THAT(times(Tensor::full({1, 1, 1, 1, 1}, 2)), ElementsAre("Conv", "Mul"));
  EXPECT_THAT(times(Tensor::full(1, INFINITY)), ElementsAre("Conv+Mul"));

  AfterConv net;
  EXPECT_THAT(net.steps_to(net.batch_normalization(net.node("Relu", {net.y}), 4)),
              ElementsAre("Conv+Relu", "BatchNormalization"));
}

TEST(ResidualFusion, HappensOnlyForTheShapesThatMatch) {
  AfterConv net;
  net.output(net.node("Relu", {net.node("Add", {net.input("skip"), net.y})}));

  const auto steps_for = [&](const Dims& shape) {
    const Tensor skip = net.uniform(shape);
    net.inputs.insert_or_assign("skip", skip);
    return net.checked_steps();
  };
  EXPECT_THAT(steps_for({2, 4, 5, 4}), ElementsAre("Conv+Add+Relu"));
  EXPECT_THAT(steps_for({2, 4, 1, 1}), ElementsAre("Conv", "Add", "Relu"));
  EXPECT_THAT(steps_for({3, 2, 4, 5, 4}), ElementsAre("Conv", "Add", "Relu"));
  EXPECT_REFUSED(steps_for({2, 4, 5, 3}), "node 'n1' (Add)");
}

TEST(ResidualFusion, KeepsTheOrderOfAddAndActivation) {
  AfterConv net;
  const ValueId skip = net.feed("skip", net.uniform({2, 4, 5, 4}));
  EXPECT_THAT(net.steps_to(net.node("Add", {net.node("Relu", {net.y}), skip})),
              ElementsAre("Conv+Relu+Add"));
}

TEST(ResidualFusion, LeavesAnActivationThatFollowsALateResidual) {
  AfterConv net;
  const ValueId skip = net.feed("skip", net.uniform({2, 4, 5, 4}));
  const ValueId sum = net.node("Add", {skip, net.node("Tanh", {net.y})});
  EXPECT_THAT(net.steps_to(net.node("Relu", {sum})), ElementsAre("Conv+Tanh+Add", "Relu"));
}

// A squeeze-and-excite block, whose input has `channels` channels of 12x11.
struct Excited : Network {
  explicit Excited(int64_t count, int64_t batch = 2, uint64_t seed = 1)
      : Network(seed),
        channels(count),
        x(conv(feed("x", uniform({batch, 3, 14, 13})), {count, 3, 3, 3})) {
    x = seed % 3 == 0 ? node("Relu", {x}) : x;
    const ValueId gate =
        node("Sigmoid", {conv(node("GlobalAveragePool", {x}), {count, count, 1, 1})});
    product = seed % 2 == 0 ? node("Mul", {gate, x}) : node("Mul", {x, gate});
  }

  std::string last_step(ValueId last) {
    output(last);
    return checked_steps(1e-4).back();
  }

  int64_t channels;
  ValueId x;
  ValueId product;
};

// The images may lie end to end as one row of pixels, and deep inputs come in several chunks. From
// 133 filters on, and after a ReLU, the input takes the factors in place of the weights.
TEST(GateFusion, ScalesEachImageByItsOwnFactors) {
  Random random(7);
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const int64_t batch = random.between(1, 5);
    Excited net(random.pick({2, 16, 37, 96, 530}), batch, seed);
    const int64_t filters = random.between(1, 260);
    ValueId y = net.conv(net.product, {filters, net.channels, 1, 1});
    const bool adds = random.one_in(2);
    y = adds ? net.node("Add", {y, net.feed("skip", net.uniform({batch, filters, 12, 11}))}) : y;
    net.output(random.one_in(2) ? y : net.node("GlobalMaxPool", {y}));
    EXPECT_THAT(net.checked_steps(1e-3), Contains(adds ? "Mul+Conv+Add" : "Mul+Conv")) << seed;
  }
}

TEST(GateFusion, StaysOutWhereTheResultWouldChange) {
  Excited wide(6);
  EXPECT_EQ(wide.last_step(wide.conv(wide.product, {4, 6, 3, 3})), "Conv");
  Excited padded(6);
  EXPECT_EQ(padded.last_step(padded.conv(padded.product, {4, 6, 1, 1}, pads_of_one)), "Conv");
  Excited added(6);
  const ValueId y = added.conv(added.product, {6, 6, 1, 1});
  EXPECT_EQ(added.last_step(added.node("Add", {y, added.product})), "Conv+Add");

  // One gate for all images, and then an input whose channels are planes.
  for (const Layout layout : {Layout::channels_last, Layout::row_major}) {
    Network net;
    const ValueId x = net.feed("x", copy(net.uniform({2, 6, 5, 4}), layout));
    const ValueId z = net.feed("z", net.uniform({layout == Layout::row_major ? 2 : 1, 6, 3, 3}));
    net.output(net.conv(net.node("Mul", {x, net.node("Sigmoid", {net.node("GlobalMaxPool", {z})})}),
                        {4, 6, 1, 1}));
    EXPECT_THAT(net.checked_steps(), ElementsAre("GlobalMaxPool", "Sigmoid", "Mul", "Conv"));
    EXPECT_THAT(net.objections(), Contains(::testing::HasSubstr("one factor for each image")));
  }
}

TEST(GateFusion, LeavesFactorsThatCouldMakeAWeightOverflow) {
  Network net;
  const ValueId x = net.feed("x", copy(Tensor::full({1, 2, 3, 3}, 1e-30), Layout::channels_last));
  const ValueId gate = net.node("GlobalMaxPool", {net.feed("z", Tensor::full({1, 2, 2, 2}, 1e30))});
  net.output(net.node(
      "Conv", {net.node("Mul", {x, gate}), net.constant(Tensor::full({1, 2, 1, 1}, 1e10))}));
  EXPECT_THAT(net.checked_steps(), ElementsAre("GlobalMaxPool", "Mul", "Conv"));
}

TEST(GateFusion, LeavesALayerWithNoChannels) {
  Network net;
  const ValueId x =
      net.feed("x", Tensor::empty({2, 0, 3, 3}, DType::float32, Layout::channels_last));
  const ValueId gate = net.node("Sigmoid", {net.node("GlobalAveragePool", {x})});
  net.output(net.conv(net.node("Mul", {x, gate}), {2, 0, 1, 1}));
  EXPECT_THAT(net.checked_steps(), ::testing::Not(Contains("Mul+Conv")));
}

TEST(ResidualFusion, WaitsForAResidualThatComesLater) {
  AfterConv net;
  const ValueId skip = net.node("Neg", {net.conv(net.x, {4, 3, 3, 3})});
  EXPECT_THAT(net.steps_to(net.node("Sum", {net.y, skip})), ElementsAre("Conv+Neg", "Conv+Sum"));
}

TEST(ActivationFusion, TakesSingleNodes) {
  for (const std::string type : {"Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid",
                                 "HardSwish", "Swish", "Gelu"}) {
    AfterConv net;
    EXPECT_THAT(net.steps_to(net.node(type, {net.y})), ElementsAre("Conv+" + type));
  }

  AfterConv net;
  EXPECT_THAT(net.steps_to(net.node("Clip", {net.y, net.number(-0.5), net.number(1)})),
              ElementsAre("Conv+Clip"));
}

TEST(ActivationFusion, FollowsANormalizationThatStandsAlone) {
  const auto steps_for = [](const Tensor& x, bool is_gated) {
    Network net;
    const ValueId y = net.batch_normalization(net.feed("x", x), 40);
    net.output(is_gated ? net.node("Mul", {y, net.node("Sigmoid", {y})}) : net.node("Relu", {y}));
    return net.checked_steps();
  };
  const Tensor x = Network().uniform({2, 40, 9, 7});
  EXPECT_THAT(steps_for(x, false), ElementsAre("BatchNormalization+Relu"));
  EXPECT_THAT(steps_for(copy(x, Layout::channels_last), true),
              ElementsAre("BatchNormalization+Silu"));
  EXPECT_THAT(steps_for(Tensor::full({2, 40}, -1, DType::float64), false),
              ElementsAre("BatchNormalization", "Relu"));
}

TEST(ActivationFusion, TakesGates) {
  const auto gated = [](const std::string& type, const AttributeList& attributes) {
    AfterConv net;
    return net.steps_to(net.node("Mul", {net.y, net.node(type, {net.y}, attributes)}));
  };
  EXPECT_THAT(gated("Sigmoid", {}), ElementsAre("Conv+Silu"));
  EXPECT_THAT(gated("HardSigmoid", {{"alpha", 1.0F / 6}}), ElementsAre("Conv+HardSwish"));
  EXPECT_THAT(gated("HardSigmoid", {}), ElementsAre("Conv+HardSigmoid+Mul"));
}

TEST(ActivationFusion, TakesMishSpeltOut) {
  AfterConv net;
  const ValueId gate = net.node("Tanh", {net.node("Softplus", {net.y})});
  EXPECT_THAT(net.steps_to(net.node("Mul", {gate, net.y})), ElementsAre("Conv+Mish"));
}

TEST(ActivationFusion, TakesHardSwishSpeltWithAClip) {
  for (const bool divides_last : {false, true}) {
    AfterConv net;
    const ValueId x = net.node("Identity", {net.node("Mul", {net.y, net.number(5)})});
    const ValueId ramp =
        net.node("Clip", {net.node("Add", {x, net.number(3)}), net.number(0), net.number(6)});
    const ValueId y = divides_last ? net.node("Div", {net.node("Mul", {x, ramp}), net.number(6)})
                                   : net.node("Mul", {net.node("Div", {ramp, net.number(6)}), x});
    EXPECT_THAT(net.steps_to(y), ElementsAre("Conv+Mul+HardSwish"));
  }
}

TEST(ActivationFusion, TakesGeluInAnyOrder) {
  const auto gelu = [](int last_factor, double divisor) {
    AfterConv net;
    const ValueId scaled = last_factor == 0 ? net.node("Mul", {net.number(1 / divisor), net.y})
                                            : net.node("Div", {net.y, net.number(divisor)});
    ValueId factors[] = {net.number(0.5), net.y,
                         net.node("Add", {net.node("Erf", {scaled}), net.number(1)})};
    std::swap(factors[last_factor], factors[2]);
    return net.steps_to(net.node("Mul", {net.node("Mul", {factors[0], factors[1]}), factors[2]}));
  };
  for (const int last_factor : {0, 1, 2}) {
    EXPECT_THAT(gelu(last_factor, std::numbers::sqrt2), ElementsAre("Conv+Gelu"));
  }
  EXPECT_THAT(gelu(2, 1.4), ElementsAre("Conv+Div+Erf+Add+Mul+Mul"));
}

TEST(ActivationFusion, StaysOutWhereTheResultWouldChange) {
  AfterConv read_twice;
  read_twice.output(read_twice.y);
  EXPECT_THAT(read_twice.steps_to(read_twice.node("Relu", {read_twice.y})),
              ElementsAre("Conv", "Relu"));

  AfterConv approximate;
  EXPECT_THAT(
      approximate.steps_to(approximate.node("Gelu", {approximate.y}, {{"approximate", "tanh"}})),
      ElementsAre("Conv", "Gelu"));

  AfterConv run_time;
  const ValueId bound = run_time.feed("bound", Tensor::full({}, 0.25));
  EXPECT_THAT(run_time.steps_to(run_time.node("Clip", {run_time.y, bound})),
              ElementsAre("Conv", "Clip"));
}

}  // namespace
}  // namespace stridewise::testing
