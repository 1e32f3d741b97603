#include <numeric>

#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

struct Permutations : Network {
  using Network::Network;

  ValueId reshape(ValueId x, const Integers& shape) { return node("Reshape", {x, list(shape)}); }

  ValueId permute(ValueId x, const Integers& shape, const Integers& order) {
    return node("Transpose", {reshape(x, shape)}, {{"perm", order}});
  }

  // Copies count too.
  std::vector<std::string> all_steps(double tolerance) const {
    checked_steps(tolerance);
    std::vector<std::string> types;
    for (const LayerProfile& step : compile().profile(inputs)) {
      types.push_back(step.type);
    }
    return types;
  }
};

TEST(MergePermutations, CutsPatchesAndJoinsThemWithOneCopyEach) {
  for (const int64_t images : {1, 3}) {
    Permutations net;
    ValueId x = net.conv(net.feed("x", net.uniform({images, 4, 8, 12})), {24, 4, 1, 1});
    x = net.permute(x, {images * 24 * 4, 2, 6, 2}, {0, 2, 1, 3});
    x = net.reshape(net.permute(x, {images, 24, 24, 4}, {0, 3, 2, 1}), {images * 4, 24, -1});
    x = net.node("MatMul", {x, net.constant(net.uniform({24, 24}))});
    x = net.permute(x, {images, 4, 24, -1}, {0, 3, 2, 1});
    x = net.reshape(net.permute(x, {images * 24 * 4, 6, 2, 2}, {0, 2, 1, 3}), {images, 24, 8, 12});
    net.output(net.conv(x, {5, 24, 1, 1}));
    EXPECT_THAT(net.all_steps(1e-5), ElementsAre("Conv", "Copy", "MatMul", "Copy", "Conv"));
  }
}

// With 2, 3 and 5 in any order, some chains have common finer axes and some have none.
TEST(MergePermutations, MovesEveryElementAsWritten) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Permutations net(seed);
    const auto random_shape = [&] {
      Integers shape(net.random.between(1, 4), 1);
      const auto any_size = [&]() -> int64_t& {
        return shape[net.random.between(0, std::ssize(shape) - 1)];
      };
      for (const int64_t factor :
           {2, 2, 2, 2, 2, 2, seed % 2 == 0 ? 2 : 3, seed % 4 == 1 ? 5 : 2}) {
        any_size() *= factor;
      }
      if (net.random.one_in(3)) {
        any_size() = -1;
      }
      return shape;
    };

    ValueId x = net.feed("x", net.uniform(seed % 2 == 0 ? 256 : seed % 4 == 1 ? 960 : 384));
    for (int64_t left = net.random.between(2, 4); left > 0; --left) {
      const Integers shape = random_shape();
      Integers order(shape.size());
      std::iota(order.begin(), order.end(), 0);
      for (int64_t axis = 1; axis < std::ssize(order); ++axis) {
        std::swap(order[axis], order[net.random.between(0, axis)]);
      }
      x = net.permute(x, shape, order);
      if (net.random.one_in(8)) {
        net.output(x);
      }
    }
    net.output(net.reshape(x, random_shape()));
    net.checked_steps(0);
  }
}

TEST(MergePermutations, LeavesFaultsToBeRefused) {
  for (const Integers& last :
       {Integers{5, 5}, Integers{-1, 5}, Integers{-1, -1}, Integers{int64_t{1} << 62, 4}}) {
    Permutations net;
    const ValueId x = net.permute(net.feed("x", net.uniform(24)), {2, 3, 4}, {0, 2, 1});
    net.output(net.reshape(net.permute(x, {4, 6}, {1, 0}), last));
    EXPECT_REFUSED(net.compile().run(net.inputs), "Reshape");
  }
}

}  // namespace
}  // namespace stridewise::testing
