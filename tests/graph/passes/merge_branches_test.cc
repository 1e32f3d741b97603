#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

AttributeList window(Integers pads, int64_t groups = 1, Integers strides = {1, 1},
                     Integers dilations = {1, 1}) {
  return {{"pads", std::move(pads)},
          {"group", groups},
          {"strides", std::move(strides)},
          {"dilations", std::move(dilations)}};
}

TEST(MergeBranches, MakesOneLayerOfARepVggBlock) {
  for (const int64_t groups : {1, 2, 6}) {
    Network net;
    const ValueId x = net.feed("x", net.uniform({2, 6, 7, 5}));
    const auto branch = [&](int64_t side) {
      return net.batch_normalization(
          net.conv(x, {6, 6 / groups, side, side}, window(Integers(4, side / 2), groups)), 6);
    };
    const ValueId sum =
        net.node("Add", {net.node("Add", {branch(1), branch(3)}), net.batch_normalization(x, 6)});
    net.output(net.node("Relu", {net.batch_normalization(sum, 6)}));
    EXPECT_THAT(net.checked_steps(), SizeIs(1));
  }
}

TEST(MergeBranches, TakesTheBareInputIntoADepthwiseLayerAlone) {
  for (const int64_t groups : {1, 4}) {
    Network net;
    const ValueId x = net.feed("x", net.uniform({1, 4, 6, 6}));
    const ValueId y = net.conv(x, {4, 4 / groups, 3, 3}, window({1, 1, 1, 1}, groups));
    net.output(net.batch_normalization(net.node("Add", {x, y}), 4));
    EXPECT_THAT(net.checked_steps(), SizeIs(groups == 4 ? 1 : 2));
  }
}

// The two outputs always have one shape. A window that is moved, dilated or padded otherwise than
// the larger one's taps must stay apart.
TEST(MergeBranches, AgreesWithRandomPairsOfWindows) {
  int merged = 0;
  int apart = 0;
  for (uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Network net(seed);
    Random& random = net.random;
    const ValueId x = net.feed("x", net.uniform({1, 4, 9, 8}));
    const Integers strides = {random.between(1, 2), random.between(1, 2)};
    const auto branch = [&] {
      const Integers kernel = {random.between(1, 3), random.pick({1, 3})};
      const Integers dilations = {random.one_in(4) ? 2 : 1, 1};
      const int64_t spare = (kernel[0] - 1) * dilations[0];
      const int64_t before = random.between(0, spare);
      const int64_t groups = random.one_in(8) ? 2 : 1;
      return net.conv(x, {2, 4 / groups, kernel[0], kernel[1]},
                      window({before, kernel[1] / 2, spare - before, kernel[1] / 2}, groups,
                             strides, dilations));
    };
    net.output(net.node(random.one_in(2) ? "Add" : "Sum", {branch(), branch()}));
    ++(net.checked_steps().size() == 1 ? merged : apart);
  }
  EXPECT_GT(merged, 100);
  EXPECT_GT(apart, 100);
}

TEST(MergeBranches, LeavesAWideLayerToWinograd) {
  for (const int64_t stride : {1, 2}) {
    Network net;
    const ValueId x = net.feed("x", net.uniform({1, 8, 6, 6}));
    const ValueId large = net.conv(x, {8, 8, 3, 3}, window({1, 1, 1, 1}, 1, {stride, stride}));
    const ValueId small = net.conv(x, {8, 8, 1, 1}, window({0, 0, 0, 0}, 1, {stride, stride}));
    net.output(net.node("Add", {large, small}));
    EXPECT_THAT(net.checked_steps(), SizeIs(stride == 1 ? 2 : 1));
  }
}

TEST(MergeBranches, LeavesASumThatBroadcasts) {
  Network net;
  const ValueId x = net.feed("x", net.uniform({1, 2, 3, 3}));
  net.output(net.node("Add", {net.conv(x, {2, 2, 3, 3}), net.conv(x, {2, 2, 1, 1})}));
  EXPECT_THAT(net.checked_steps(), ElementsAre("Conv", "Conv", "Add"));
}

TEST(MergeBranches, LeavesWeightsWhoseSumWouldOverflow) {
  Network net;
  const ValueId x = net.feed("x", Tensor::full({1, 1, 2, 2}, 1e-30));
  const auto branch = [&] {
    return net.node("Conv", {x, net.constant(Tensor::full({1, 1, 1, 1}, 3e38))});
  };
  net.output(net.node("Add", {branch(), branch()}));
  EXPECT_THAT(net.checked_steps(), SizeIs(2));
}

TEST(MergeBranches, KeepsAFaultyBranchForItsMessage) {
  Network net;
  const ValueId x = net.feed("x", net.uniform({1, 2, 3, 3}));
  const ValueId faulty = net.conv(x, {2, 2, 1, 1}, {{"kernel_shape", Integers{3, 3}}});
  net.output(net.node("Add", {net.conv(x, {2, 2, 3, 3}, window({1, 1, 1, 1})), faulty}));
  EXPECT_REFUSED(net.checked_steps(), "kernel_shape");
}

}  // namespace
}  // namespace stridewise::testing
