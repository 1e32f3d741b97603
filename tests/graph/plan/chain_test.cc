#include <thread>

#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

// An inverted residual block. The tall one's wide tensors outgrow the caches of any machine.
struct Block : Network {
  static constexpr int64_t tall = 256;

  explicit Block(int64_t height) {
    const int64_t images = std::max(std::thread::hardware_concurrency(), 1U);
    x = feed("x", copy(uniform({images, 4, height, 32}), Layout::channels_last));
  }

  ValueId expand() { return node("Relu", {conv(x, {64, 4, 1, 1})}); }

  void finish(ValueId wide) {
    const ValueId filtered =
        conv(wide, {64, 1, 3, 3}, {{"group", int64_t{64}}, {"pads", Integers{1, 1, 1, 1}}});
    output(node("Add", {conv(filtered, {4, 64, 1, 1}), x}));
  }

  ValueId x;
};

TEST(Chains, RunInBandsWhereTheirTensorsAreLarge) {
  Block large(Block::tall);
  large.finish(large.expand());
  EXPECT_THAT(large.checked_steps(), ElementsAre("Conv+Relu+Conv+Conv+Add"));
  EXPECT_EQ(storage_of(large.compile({.threads = 1}).run(large.inputs)[0]),
            storage_of(large.compile({.threads = 3}).run(large.inputs)[0]));
  EXPECT_EQ(Network::step_types(large.compile({.optimize = false}), large.inputs).size(), 5);

  Block small(2);
  small.finish(small.expand());
  EXPECT_THAT(small.checked_steps(), ElementsAre("Conv+Relu", "Conv", "Conv+Add"));
}

TEST(Chains, EndAtATensorThatSomethingElseReads) {
  Block net(Block::tall);
  const ValueId wide = net.expand();
  net.finish(wide);
  net.output(net.node("GlobalMaxPool", {wide}));
  EXPECT_THAT(net.checked_steps(), ElementsAre("Conv+Relu", "Conv+Conv+Add", "GlobalMaxPool"));
}

TEST(Chains, MayStartWithANormalization) {
  Block net(Block::tall);
  const ValueId wide = net.expand();
  net.output(net.node("GlobalMaxPool", {wide}));
  net.output(net.conv(net.node("Relu", {net.batch_normalization(wide, 64)}), {4, 64, 1, 1}));
  EXPECT_THAT(net.checked_steps(),
              ElementsAre("Conv+Relu", "GlobalMaxPool", "BatchNormalization+Relu+Conv"));
}

TEST(Chains, KeepIntegerLayersExact) {
  Block net(4 * Block::tall);
  const ValueId zero = net.number(100, DType::uint8);
  const auto layer = [&](ValueId x, const Dims& w, const AttributeList& attributes) {
    return net.node("QLinearConv",
                    {x, net.number(0.1), zero, net.constant(net.codes(w, DType::int8)),
                     net.number(0.01), net.number(0, DType::int8), net.number(0.2), zero},
                    attributes);
  };
  const ValueId wide =
      layer(net.node("QuantizeLinear", {net.x, net.number(0.01), zero}), {64, 4, 1, 1}, {});
  net.output(
      layer(wide, {64, 1, 3, 3},
            {{"group", int64_t{64}}, {"auto_pad", "SAME_UPPER"}, {"strides", Integers{2, 2}}}));
  EXPECT_THAT(net.checked_steps(0), ElementsAre("QuantizeLinear", "QLinearConv+QLinearConv"));
}

TEST(Chains, MayEndWithAPool) {
  Block pooled(Block::tall);
  pooled.output(pooled.node("MaxPool", {pooled.expand()},
                            {{"kernel_shape", Integers{2, 2}}, {"strides", Integers{2, 2}}}));
  EXPECT_THAT(pooled.checked_steps(), ElementsAre("Conv+Relu+MaxPool"));
}

}  // namespace
}  // namespace stridewise::testing
