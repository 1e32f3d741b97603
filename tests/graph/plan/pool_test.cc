#include <limits>
#include <thread>

#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

void expect_same_bits_on_any_threads(const Network& net) {
  const std::vector<Tensor> expected = net.compile({.threads = 1}).run(net.inputs);
  for (const int threads : {2, 3, 7}) {
    EXPECT_EQ(storage_of(net.compile({.threads = threads}).run(net.inputs)[0]),
              storage_of(expected[0]))
        << threads << " threads";
  }
}

// Tasks of the different algorithms take whole rows, parts of rows, or some of the channels.
TEST(Pools, JoinAnyLayerBeforeThem) {
  for (uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Network net(seed);
    Random& random = net.random;
    const int64_t channels = random.one_in(8) ? 1100 : random.between(2, 100);
    const int64_t longest = channels > 100 ? 12 : 50;
    const Dims shape = {random.between(1, 3), channels, random.between(1, longest),
                        random.one_in(10) && channels <= 100 ? 700 : random.between(5, longest)};
    const ValueId x = net.feed(
        "x", copy(net.uniform(shape), random.pick({Layout::row_major, Layout::channels_last})));

    const int64_t side = random.pick({1, 3, 3, 5});
    const int64_t stride = random.between(1, 2);
    const bool is_depthwise = channels > 100 || !random.one_in(3);
    const ValueId map = net.node(random.pick({"Relu", "HardSwish", "Sigmoid"}),
                                 {net.conv(x,
                                           {is_depthwise ? channels : random.between(2, 40),
                                            is_depthwise ? 1 : channels, side, side},
                                           {{"group", is_depthwise ? channels : 1},
                                            {"auto_pad", "SAME_UPPER"},
                                            {"strides", Integers{stride, stride}}})});
    net.output(random.one_in(2) ? net.node("GlobalAveragePool", {map})
                                : net.node("ReduceMean", {map, net.list({-1, 2})},
                                           {{"keepdims", random.between(0, 1)}}));

    EXPECT_EQ(net.checked_steps().size(), 1);
    expect_same_bits_on_any_threads(net);
  }
}

TEST(Pools, JoinAChainOfBands) {
  Network net;
  const int64_t images = std::max(std::thread::hardware_concurrency(), 1U);
  const ValueId x = net.feed("x", copy(net.uniform({images, 4, 256, 32}), Layout::channels_last));
  const ValueId map = net.conv(net.node("Relu", {net.conv(x, {64, 4, 1, 1})}), {64, 1, 3, 3},
                               {{"group", int64_t{64}}, {"pads", Integers{1, 1, 1, 1}}});
  net.output(net.node("GlobalAveragePool", {map}));
  EXPECT_THAT(net.checked_steps(), ElementsAre("Conv+Relu+Conv+GlobalAveragePool"));
  expect_same_bits_on_any_threads(net);
}

TEST(Pools, LeaveTheMapToItsOtherReaders) {
  Network net;
  const ValueId map = net.conv(net.feed("x", net.uniform({2, 4, 9, 9})), {32, 4, 1, 1});
  const ValueId peaks = net.node("GlobalMaxPool", {map});
  const ValueId means = net.node("GlobalAveragePool", {map});
  net.output(net.conv(net.node("Concat", {peaks, means}, {{"axis", int64_t{1}}}), {3, 64, 1, 1}));
  net.output(net.conv(net.node("Mul", {map, net.node("Sigmoid", {means})}), {8, 32, 1, 1}));
  EXPECT_EQ(net.checked_steps()[0], "Conv+GlobalAveragePool");
}

TEST(Pools, GiveTheValueOfAConstantMapAtAnyMagnitude) {
  using Limits = std::numeric_limits<float>;
  for (const float value :
       {6.0F, Limits::max(), Limits::lowest(), 3 * Limits::denorm_min(), Limits::infinity()}) {
    Network net;
    const ValueId x = net.feed("x", Tensor::full({1, 16, 56, 100}, value));
    const ValueId ones = net.constant(Tensor::full({16, 1, 1, 1}, 1));
    net.output(
        net.node("GlobalAveragePool", {net.node("Conv", {x, ones}, {{"group", int64_t{16}}})}));
    EXPECT_THAT(Network::step_types(net.compile(), net.inputs),
                ElementsAre("Conv+GlobalAveragePool"));
    EXPECT_EQ(storage_of(net.compile().run(net.inputs)[0]),
              storage_of(Tensor::full({1, 16, 1, 1}, value)))
        << value;
  }
}

TEST(Pools, StayAloneOverOtherAxesOrIfStrict) {
  Network net;
  const ValueId map = net.conv(net.feed("x", net.uniform({2, 4, 9, 9})), {32, 4, 1, 1});
  net.output(net.node("ReduceMean", {map, net.list({0, 2, 3})}));
  net.output(net.node("ReduceMean", {map, net.list({3})}));
  net.output(net.node("ReduceSum", {map, net.list({2, 3})}));
  EXPECT_THAT(net.checked_steps(), ElementsAre("Conv", "ReduceMean", "ReduceMean", "ReduceSum"));

  net.output(net.node("GlobalAveragePool", {map}));
  EXPECT_EQ(net.checked_steps()[0], "Conv+GlobalAveragePool");
  EXPECT_EQ(Network::step_types(net.compile({.strict = true}), net.inputs)[0], "Conv");
}

}  // namespace
}  // namespace stridewise::testing
