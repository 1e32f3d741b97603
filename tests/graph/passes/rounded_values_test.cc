#include <algorithm>
#include <vector>

#include "graph/network.h"
#include "runtime/machine.h"

namespace stridewise::testing {
namespace {

// How many steps write bfloat16. An output of the graph never does, so making one of every
// activation's result leaves each reader to round its own input, which must come to nearly the
// same.
int64_t checked_rounding_steps(const Network& net) {
  const graph::Program program = net.compile({.precision = DType::bfloat16});
  Network unrounded = net;
  for (const graph::Node& node : net.graph.nodes) {
    const auto is_listed = [&](const graph::Terminal& output) {
      return output.value == node.outputs[0];
    };
    if ((node.op == graph::Op::Relu || node.op == graph::Op::Gelu) &&
        std::ranges::none_of(net.graph.outputs, is_listed)) {
      unrounded.output(node.outputs[0]);
    }
  }

  const Tensor actual = program.run(net.inputs)[0];
  EXPECT_EQ(actual.dtype(), DType::float32);
  EXPECT_TRUE(is_close(actual, unrounded.compile({.precision = DType::bfloat16}).run(net.inputs)[0],
                       2e-2, 1));
  EXPECT_TRUE(is_close(
      actual, net.compile({.threads = 3, .precision = DType::bfloat16}).run(net.inputs)[0], 0));

  int64_t count = 0;
  for (const auto& stage : program.preview(net.inputs).stages) {
    for (size_t step = 0; stage.plan && step < stage.plan->steps.size(); ++step) {
      count += stage.plan->steps[step].outputs[0].spec.dtype == DType::bfloat16 ? 1 : 0;
    }
  }
  return count;
}

int64_t where_possible(int64_t count) {
  return active_machine().rounds_activations() ? count : 0;
}

struct AfterLayer : Network {
  explicit AfterLayer(int64_t channels = 32)
      : y(node("Relu", {conv(feed("x", uniform({1, 16, 9, 8})), {channels, 16, 1, 1})})) {}

  int64_t rounding_steps_to(ValueId last) {
    output(last);
    return checked_rounding_steps(*this);
  }

  ValueId y;
};

TEST(RoundedValues, PassBetweenLayersThatWouldRoundThem) {
  AfterLayer block;
  const ValueId filtered =
      block.node("Relu", {block.conv(block.y, {32, 1, 3, 3}, {{"group", int64_t{32}}})});
  const ValueId projected = block.node("Relu", {block.conv(filtered, {24, 32, 1, 1})});
  EXPECT_EQ(
      block.rounding_steps_to(block.conv(projected, {8, 24, 3, 3}, {{"strides", Integers{2, 2}}})),
      where_possible(2));

  Network mixer;
  const ValueId x = mixer.feed("x", mixer.uniform({2, 7, 20}));
  const ValueId hidden =
      mixer.node("Gelu", {mixer.node("MatMul", {x, mixer.constant(mixer.uniform({20, 70}))})});
  mixer.output(mixer.node(
      "Add", {mixer.node("MatMul", {hidden, mixer.constant(mixer.uniform({70, 20}))}), x}));
  EXPECT_EQ(checked_rounding_steps(mixer), where_possible(1));
}

TEST(RoundedValues, StayFloat32ForAnyOtherReader) {
  AfterLayer windowed;
  EXPECT_EQ(windowed.rounding_steps_to(windowed.conv(windowed.y, {8, 32, 3, 3})), 0);
  AfterLayer added;
  EXPECT_EQ(
      added.rounding_steps_to(added.node("Add", {added.conv(added.y, {32, 32, 1, 1}), added.y})),
      0);
  AfterLayer padded;
  const ValueId bordered =
      padded.node("Pad", {padded.y, padded.list({0, 0, 1, 1, 0, 0, 1, 1}), padded.number(2)});
  EXPECT_EQ(padded.rounding_steps_to(padded.conv(bordered, {8, 32, 1, 1})), 0);
  AfterLayer multiplied;
  EXPECT_EQ(multiplied.rounding_steps_to(multiplied.node(
                "MatMul", {multiplied.y, multiplied.constant(multiplied.uniform({8, 4}))})),
            0);
  AfterLayer odd(33);
  EXPECT_EQ(odd.rounding_steps_to(odd.conv(odd.y, {8, 33, 1, 1})), 0);

  AfterLayer shown;
  shown.output(shown.conv(shown.y, {8, 32, 1, 1}));
  EXPECT_EQ(shown.rounding_steps_to(shown.y), 0);
}

TEST(RoundedValues, ReachALaterStageAndTheLayerOfADeclinedFusion) {
  AfterLayer net;
  const ValueId found = net.node("NonZero", {net.feed("z", Tensor::full(1, 1))});
  const ValueId skip = net.node("Cast", {found}, {{"to", DType::float32}});
  EXPECT_EQ(net.rounding_steps_to(net.node("Add", {net.conv(net.y, {8, 32, 1, 1}), skip})),
            where_possible(1));
}

TEST(RoundedValues, LeaveAnEmptyProductAlone) {
  Network net;
  const ValueId none =
      net.node("MatMul", {net.feed("x", net.uniform({2, 4})), net.constant(net.uniform({4, 0}))});
  net.output(net.node("MatMul", {none, net.constant(net.uniform({0, 3}))}));
  EXPECT_TRUE(is_close(net.compile({.precision = DType::bfloat16}).run(net.inputs)[0],
                       Tensor::full({2, 3}, 0), 0));
}

TEST(RoundedValues, DoNotExcuseAModelOfMixedTypes) {
  Network net;
  net.output(net.conv(net.feed("x", Tensor::full({1, 4, 3, 3}, 1, DType::bfloat16)), {4, 4, 1, 1}));
  EXPECT_THROW(net.compile({.precision = DType::bfloat16}).run(net.inputs), Error);
}

TEST(RoundedValues, KeepRandomChainsNearTheirFloat32Results) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Network net(seed);
    int64_t channels = net.random.between(2, 40);
    ValueId x = net.feed(
        "x", net.uniform({net.random.between(1, 2), channels, 37, net.random.between(20, 90)}));
    for (int layer = 0; layer < 4; ++layer) {
      const int64_t taps = net.random.pick({1, 1, 3});
      const int64_t groups = net.random.one_in(3) ? channels : 1;
      const int64_t filters = groups > 1 ? channels : net.random.pick({16, 21, 40, 96});
      const int64_t stride = net.random.pick({1, 1, 2});
      x = net.conv(
          x, {filters, channels / groups, taps, taps},
          {{"group", groups}, {"strides", Integers(2, stride)}, {"pads", Integers(4, taps / 2)}});
      x = net.node(net.random.pick({"Relu", "Gelu"}), {x});
      channels = filters;
    }
    net.output(x);
    checked_rounding_steps(net);
    EXPECT_TRUE(is_close(net.compile({.precision = DType::bfloat16}).run(net.inputs)[0],
                         net.compile({.optimize = false}).run(net.inputs)[0], 5e-2, 1))
        << seed;
  }
}

}  // namespace
}  // namespace stridewise::testing
