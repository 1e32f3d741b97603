#include <numeric>

#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

class Tokens : public Network {
 public:
  using Network::Network;

  ValueId product(const Dims& shape, int64_t features) {
    return node("MatMul", {feed("x", uniform(shape)), constant(uniform({shape.back(), features}))});
  }

  ValueId rows(ValueId x, int64_t axis) { return node("Flatten", {x}, {{"axis", axis}}); }

  ValueId shaped_like(ValueId rows, ValueId x) {
    return node("Reshape", {rows, node("Shape", {x})});
  }
};

TEST(Unflatten, LetsAProductTakeTheNormalizationOfItsTokens) {
  Tokens net;
  const ValueId y = net.product({2, 5, 8}, 6);
  net.output(net.node("Relu", {net.shaped_like(net.batch_normalization(net.rows(y, 2), 6), y)}));
  EXPECT_THAT(net.checked_steps(), ElementsAre("MatMul+BatchNormalization+Relu"));
}

TEST(Unflatten, AgreesWhereverTheRowsStart) {
  int folded = 0;
  for (uint64_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Tokens net(seed);
    Random& random = net.random;
    Dims shape;
    for (int64_t left = random.between(1, 4); left > 0; --left) {
      shape.push_back(random.between(1, 5));
    }
    const int64_t rank = shape.size();
    const ValueId y = net.product(shape, shape.back());

    const int64_t axis = random.one_in(2) ? rank - 1 : random.between(0, rank - 1);
    const int64_t columns =
        std::accumulate(shape.begin() + axis, shape.end(), int64_t{1}, std::multiplies());
    const ValueId rows = net.rows(y, random.one_in(2) ? axis : axis - rank);
    const ValueId result = random.one_in(2)
                               ? net.batch_normalization(rows, columns)
                               : net.node(random.pick<std::string>({"Softmax", "LogSoftmax"}),
                                          {rows}, {{"axis", random.pick<int64_t>({-1, 0, 1})}});
    net.output(net.shaped_like(result, y));
    if (random.one_in(5)) {
      net.output(random.pick({y, rows, result}));
    }
    folded += std::ranges::count(net.checked_steps(1e-4), "MatMul+BatchNormalization");
  }
  EXPECT_GT(folded, 20);
}

}  // namespace
}  // namespace stridewise::testing
