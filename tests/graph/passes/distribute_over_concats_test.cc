#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

class MixedLayers : public Network {
 public:
  using Network::Network;

  ValueId layer(int64_t channels, int64_t side = 1) {
    return conv(x, {channels, 4, side, side}, {{"pads", Integers(4, side / 2)}});
  }

  ValueId joined(const std::vector<ValueId>& maps, int64_t axis = 1) {
    return node("Concat", maps, {{"axis", axis}});
  }

  const ValueId x = feed("x", uniform({2, 4, 5, 6}));
};

TEST(DistributeOverConcats, LeavesNoPassOverTheWhole) {
  MixedLayers net;
  const ValueId both = net.joined({net.layer(16, 3), net.layer(32, 5)});
  net.output(net.conv(net.node("Relu", {net.batch_normalization(both, 48)}), {3, 48, 1, 1}));
  EXPECT_THAT(net.checked_steps(),
              ElementsAre("Conv+BatchNormalization+Relu", "Conv+BatchNormalization+Relu", "Conv"));
}

TEST(DistributeOverConcats, AgreesWithRandomBlocks) {
  int distributed = 0;
  for (uint64_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    MixedLayers net(seed);
    Random& random = net.random;
    const auto sometimes_output = [&](ValueId value) {
      if (random.one_in(10)) {
        net.output(value);
      }
      return value;
    };

    std::vector<ValueId> maps;
    int64_t channels = 0;
    for (int64_t left = random.between(1, 4); left > 0; --left) {
      const int64_t own = random.pick({1, 7, 16});
      maps.push_back(sometimes_output(net.layer(own, random.pick({1, 3}))));
      channels += own;
    }

    ValueId y = net.joined(maps, random.pick({1, -3}));
    for (int64_t left = random.between(1, 3); left > 0; --left) {
      sometimes_output(y);
      y = random.one_in(2)   ? net.batch_normalization(y, channels)
          : random.one_in(3) ? net.node("Clip", {y, net.number(0), net.number(0.5)})
                             : net.node(random.pick<std::string>({"Relu", "Tanh"}), {y});
    }
    net.output(y);
    const auto has_epilogue = [](const std::string& type) {
      return type.starts_with("Conv") && type.find('+') != std::string::npos;
    };
    distributed += std::ranges::any_of(net.checked_steps(1e-4), has_epilogue) ? 1 : 0;
  }
  EXPECT_GT(distributed, 100);
}

TEST(DistributeOverConcats, LeavesOtherAxesAndOtherParts) {
  const auto steps = [](int64_t channels, const auto& join) {
    MixedLayers net;
    net.output(net.batch_normalization(join(net), channels));
    return net.checked_steps();
  };
  EXPECT_THAT(steps(4,
                    [](auto& net) {
                      return net.joined({net.layer(4), net.layer(4)}, 2);
                    }),
              Contains("BatchNormalization"));
  EXPECT_THAT(steps(8,
                    [](auto& net) {
                      return net.joined({net.layer(4), net.x});
                    }),
              Contains("BatchNormalization"));
  EXPECT_THAT(steps(8, [](auto& net) { return net.joined(std::vector(2, net.layer(4))); }),
              Contains("BatchNormalization"));
}

TEST(DistributeOverConcats, StillRefusesStatisticsOfAnotherLength) {
  MixedLayers net;
  net.output(net.batch_normalization(net.joined({net.layer(4), net.layer(4)}), 9));
  EXPECT_REFUSED(net.compile().run(net.inputs), "(BatchNormalization)");
}

}  // namespace
}  // namespace stridewise::testing
