#include "graph/network.h"
#include "graph/passes/passes.h"

namespace stridewise::testing {
namespace {

constexpr int64_t open = unknown_size;

struct Typed : Network {
  ValueId partial(const Dims& shape, DType dtype = DType::float32) {
    std::vector<Dimension> axes;
    for (const int64_t size : shape) {
      axes.push_back({size == open ? std::nullopt : std::optional(size), ""});
    }
    return input("x" + std::to_string(graph.values.size()), dtype, axes);
  }

  graph::PartialShape shape_of(ValueId value) {
    output(value);
    return graph::compile(graph, {.optimize = false}).type(value).shape;
  }
};

TEST(Inference, BroadcastsUnknownSizes) {
  Typed net;
  const ValueId sum =
      net.node("Add", {net.partial({open, open, 1, 5}), net.partial({4, open, open})});
  EXPECT_EQ(net.shape_of(sum), (Dims{open, 4, open, 5}));
  EXPECT_EQ(net.shape_of(net.node("Mul", {sum, net.input("any")})), std::nullopt);
}

TEST(Inference, FindsTheRankOfAReshapeFromTheLengthOfItsShape) {
  Typed net;
  const ValueId x = net.partial({open, open, 12});
  const ValueId leading =
      net.node("Slice", {net.node("Shape", {x}), net.list({0}), net.list({-1})});
  const ValueId shape = net.node("Concat", {leading, net.list({3, 4})}, {{"axis", int64_t{0}}});
  EXPECT_EQ(net.shape_of(shape), Dims{4});
  EXPECT_EQ(net.shape_of(net.node("Reshape", {x, shape})), Dims::repeated(4, open));
  EXPECT_EQ(net.shape_of(net.node("Reshape", {x, net.list({0, -1, 6})})), (Dims{open, open, 6}));
}

TEST(Inference, FollowsADetectorsTail) {
  Typed net;
  const ValueId boxes = net.partial({1, 100, 4});
  const ValueId kept = net.node("NonMaxSuppression", {boxes, net.partial({1, 3, 100})});
  const ValueId column =
      net.node("Gather", {kept, net.number(2, DType::int64)}, {{"axis", int64_t{1}}});
  const ValueId chosen = net.node("Gather", {net.node("Squeeze", {boxes}), column});
  EXPECT_EQ(net.shape_of(chosen), (Dims{open, 4}));
  EXPECT_EQ(net.shape_of(net.node("Concat", {chosen, chosen}, {{"axis", int64_t{-1}}})),
            (Dims{open, 8}));
  EXPECT_EQ(net.shape_of(net.node("ReduceMax", {chosen, net.list({0})})), (Dims{1, 4}));

  // With one box, the first axis would go too.
  EXPECT_EQ(net.shape_of(net.node("Squeeze", {chosen})), std::nullopt);
}

TEST(Inference, TakesAConvolutionsRankAndChannelsFromItsWeights) {
  Typed net;
  EXPECT_EQ(net.shape_of(net.conv(net.input("x"), {4, 3, 1})), (Dims{open, 4, open}));
}

TEST(Inference, KnowsProductsOfVectorsAndBatches) {
  Typed net;
  const ValueId batch = net.partial({open, 1, 5, 3});
  EXPECT_EQ(net.shape_of(net.node("MatMul", {batch, net.partial({7, 3, open})})),
            (Dims{open, 7, 5, open}));
  EXPECT_EQ(net.shape_of(net.node("MatMul", {batch, net.partial(3)})), (Dims{open, 1, 5}));
  EXPECT_EQ(net.shape_of(net.node("MatMul", {net.partial(5), batch})), (Dims{open, 1, 3}));
  EXPECT_EQ(net.shape_of(net.node("Gemm", {net.partial({3, 2}), net.partial({6, 3})},
                                  {{"transA", int64_t{1}}, {"transB", int64_t{1}}})),
            (Dims{2, 6}));
}

}  // namespace
}  // namespace stridewise::testing
