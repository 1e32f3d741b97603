#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

// Maps whose channels are known before any input is.
class Neck : public Network {
 public:
  using Network::Network;

  ValueId map(int64_t channels, int64_t height, int64_t width) {
    const std::string name = "x" + std::to_string(inputs.size());
    return conv(feed(name, uniform({2, 3, height, width})), {channels, 3, 1, 1});
  }

  ValueId enlarged(ValueId x, const std::vector<float>& scales = {1, 1, 2, 2},
                   const AttributeList& attributes = {}) {
    return node("Resize", {x, no_value, constant(View(scales, scales.size()))}, attributes);
  }

  ValueId joined(const std::vector<ValueId>& maps, int64_t axis = 1) {
    return node("Concat", maps, {{"axis", axis}});
  }

  int64_t operations() const {
    int64_t total = 0;
    for (const LayerProfile& layer : compile().profile(inputs)) {
      total += layer.operations;
    }
    return total;
  }
};

TEST(ConvolveBeforeResizing, MixesTheCoarseMapAtItsOwnSize) {
  Neck net;
  const ValueId both = net.joined({net.enlarged(net.map(32, 3, 4)), net.map(8, 6, 8)});
  net.output(net.node("Relu", {net.conv(both, {5, 40, 1, 1})}));
  EXPECT_THAT(net.checked_steps(), ElementsAre("Conv", "Conv", "Conv", "Resize", "Conv+Add+Relu"));
  EXPECT_EQ(net.operations(), 2 * 2 * (12 * (3 + 5) * 32 + 48 * (3 + 5) * 8));
}

TEST(ConvolveBeforeResizing, AgreesWithRandomNecks) {
  int split = 0;
  for (uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Neck net(seed);
    Random& random = net.random;
    std::vector<ValueId> maps;
    int64_t channels = 0;
    for (int64_t left = random.between(2, 4); left > 0; --left) {
      const int64_t own = random.pick({3, 32, 41});
      const int64_t tall = random.between(1, 3);
      const int64_t wide = random.between(1, 2);
      const ValueId map = net.map(own, 6 / tall, 4 / wide);
      const AttributeList attributes = {
          {"mode", random.pick<std::string>({"nearest", "linear", "cubic"})},
          {"coordinate_transformation_mode",
           random.pick<std::string>({"asymmetric", "half_pixel", "align_corners"})}};
      maps.push_back(random.one_in(4) && tall * wide == 1
                         ? map
                         : net.enlarged(map,
                                        {1, 1, static_cast<float>(tall), static_cast<float>(wide)},
                                        attributes));
      channels += own;
    }

    // YOLOv5 has two such layers.
    const ValueId all = net.joined(maps, random.pick({1, -3}));
    for (int64_t left = random.between(1, 2); left > 0; --left) {
      ValueId y = net.conv(all, {7, channels, 1, 1});
      y = random.one_in(2) ? net.batch_normalization(y, 7) : y;
      y = random.one_in(3) ? net.node("Add", {y, net.map(7, 6, 4)}) : y;
      net.output(random.one_in(2) ? net.node("Tanh", {y}) : y);
    }
    if (random.one_in(5)) {
      net.output(all);
    }
    net.checked_steps(1e-4);

    const auto is_coarse = [](const LayerProfile& layer) {
      return layer.output_shape[1] == 7 && layer.output_shape != Dims{2, 7, 6, 4};
    };
    split += std::ranges::any_of(net.compile().profile(net.inputs), is_coarse) ? 1 : 0;
  }
  EXPECT_GT(split, 75);
}

TEST(ConvolveBeforeResizing, LeavesOtherLayersAndOtherResizes) {
  const auto steps = [](const std::vector<float>& scales, const Dims& w, int64_t groups = 1) {
    Neck net;
    const ValueId both = net.joined({net.enlarged(net.map(32, 3, 4), scales), net.map(32, 6, 8)});
    net.output(net.conv(both, w, {{"group", groups}}));
    return net.checked_steps();
  };
  EXPECT_THAT(steps({1, 1, 2, 2}, {4, 64, 1, 1}), Contains("Conv+Add"));
  EXPECT_THAT(steps({1, 1, 2, 2}, {4, 64, 3, 3}), Not(Contains("Conv+Add")));
  EXPECT_THAT(steps({1, 1, 2, 2}, {4, 32, 1, 1}, 2), Not(Contains("Conv+Add")));
  EXPECT_THAT(steps({1, 2, 2, 2}, {4, 96, 1, 1}), Not(Contains("Conv+Add")));
}

TEST(ConvolveBeforeResizing, StillRefusesMapsOfDifferentSizes) {
  for (const int64_t side : {1, 3}) {
    Neck net;
    const ValueId both = net.joined({net.enlarged(net.map(32, 1, 1)), net.map(8, side, side)});
    net.output(net.node("Relu", {net.conv(both, {5, 40, 1, 1})}));
    EXPECT_REFUSED(net.compile().run(net.inputs), "(Concat)");
  }
}

}  // namespace
}  // namespace stridewise::testing
