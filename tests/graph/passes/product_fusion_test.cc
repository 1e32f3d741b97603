#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

struct Products : Network {
  ValueId weights(const Dims& shape) { return constant(uniform(shape)); }

  ValueId linear(ValueId x, int64_t depth, int64_t columns) {
    return node("Add", {weights(columns), node("MatMul", {x, weights({depth, columns})})});
  }

  ValueId transpose(ValueId x, const Integers& order) {
    return node("Transpose", {x}, {{"perm", order}});
  }

  std::vector<std::string> steps_to(ValueId last) {
    output(last);
    return checked_steps();
  }
};

TEST(ProductFusion, TakesABiasAScaleAResidualAndAnActivation) {
  for (const Dims& shape : {Dims{6}, Dims{1, 6}, Dims{5, 6}, Dims{2, 3, 4, 6}}) {
    Products net;
    const ValueId x = net.feed("x", net.uniform(shape));
    const ValueId scaled = net.node("Mul", {net.linear(x, 6, 6), net.weights(6)});
    EXPECT_THAT(net.steps_to(net.node("Tanh", {net.node("Add", {x, scaled})})),
                ElementsAre("MatMul+Add+Mul+Add+Tanh"));
  }
}

TEST(ProductFusion, ReachesAcrossTheTransposeOfAConvNextBlock) {
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    Products net;
    const ValueId x = net.feed("x", copy(net.uniform({2, 4, 4, 4}), layout));
    ValueId y = net.node("Gelu", {net.linear(net.transpose(x, {0, 2, 3, 1}), 4, 16)});
    y = net.transpose(net.linear(y, 16, 4), {0, 3, 1, 2});
    y = net.node("Add", {net.node("Mul", {net.weights({4, 1, 1}), y}), x});
    EXPECT_THAT(net.steps_to(y), ElementsAre("MatMul+Add+Gelu", "MatMul+Add+Mul+Add"));
  }
}

TEST(ProductFusion, FindsTheColumnsOfEitherFormOfGemm) {
  for (const int64_t transposed : {0, 1}) {
    Products net;
    const ValueId b = net.weights(transposed == 1 ? Dims{3, 5} : Dims{5, 3});
    const ValueId y = net.node("Gemm", {net.feed("x", net.uniform({2, 5})), b, net.weights(3)},
                               {{"transB", transposed}});
    EXPECT_THAT(net.steps_to(net.node("Relu", {net.batch_normalization(y, 3)})),
                ElementsAre("Gemm+BatchNormalization+Relu"));
  }
}

TEST(ProductFusion, StaysOutWhereTheResultWouldChange) {
  const auto after = [](const auto& grow) {
    Products net;
    const ValueId x = net.feed("x", net.uniform({4, 4, 4}));
    return net.steps_to(grow(net, net.node("MatMul", {x, net.weights({4, 4})})));
  };

  // None of these runs along the columns.
  EXPECT_THAT(after([](Products& net, ValueId y) { return net.batch_normalization(y, 4); }),
              ElementsAre("MatMul", "BatchNormalization"));
  EXPECT_THAT(after([](Products& net, ValueId y) {
                return net.node("Add", {y, net.weights({4, 1})});
              }),
              ElementsAre("MatMul", "Add"));
  EXPECT_THAT(after([](Products& net, ValueId y) {
                return net.node("Mul", {net.transpose(y, {0, 2, 1}), net.weights(4)});
              }),
              ElementsAre("MatMul", "Mul"));
  EXPECT_THAT(after([](Products& net, ValueId y) {
                return net.node("Mul", {net.transpose(y, {2, 1, 0}), net.weights({4, 1})});
              }),
              ElementsAre("MatMul", "Mul"));

  Products net;
  const ValueId y = net.node("Gemm", {net.feed("x", net.uniform({2, 5})), net.weights({5, 3})},
                             {{"alpha", -2.0F}});
  EXPECT_THAT(net.steps_to(net.node("Relu", {net.node("Add", {y, net.weights(3)})})),
              ElementsAre("Gemm", "Add", "Relu"));
}

TEST(ProductFusion, LeavesAMalformedGraphMalformed) {
  Products extra;
  const ValueId x = extra.feed("x", extra.uniform({2, 5}));
  const ValueId y = extra.node("MatMul", {x, extra.weights({5, 3}), extra.weights(3)});
  EXPECT_REFUSED(extra.steps_to(extra.node("Relu", {y})), "has no such input");

  Products flat;
  const ValueId matrix = flat.linear(flat.feed("x", flat.uniform({2, 5})), 5, 3);
  EXPECT_REFUSED(flat.steps_to(flat.transpose(matrix, {0, 2, 1})), "perm must name");
}

}  // namespace
}  // namespace stridewise::testing
