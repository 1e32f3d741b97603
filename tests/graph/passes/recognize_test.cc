#include <functional>

#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

struct Normalization {
  Integers axes = {-1};
  Dims list_shape = 24;
  bool centres = true;
  bool divides = true;
  bool follows_transpose = false;

  std::vector<std::string> steps() const {
    Network net;
    ValueId x = net.feed("x", net.uniform(follows_transpose ? Dims{2, 24, 6} : Dims{2, 6, 24}));
    x = follows_transpose ? net.node("Transpose", {x}, {{"perm", Integers{0, 2, 1}}}) : x;
    const auto mean = [&](ValueId value) {
      return net.node("ReduceMean", {value, net.list(axes)});
    };
    x = centres ? net.node("Sub", {x, mean(x)}) : x;
    const ValueId squares = divides ? net.node("Pow", {x, net.number(2)}) : net.node("Mul", {x, x});
    const ValueId root = net.node("Sqrt", {net.node("Add", {mean(squares), net.number(0.01)})});
    x = divides ? net.node("Div", {x, root}) : net.node("Mul", {net.node("Reciprocal", {root}), x});
    x = net.node("Mul", {net.constant(net.uniform(list_shape)), x});
    net.output(centres ? net.node("Add", {x, net.constant(net.uniform(list_shape))}) : x);
    return net.checked_steps();
  }
};

TEST(RecognizeBlocks, FindsNormalizationsOverAnyAxes) {
  const auto whole = ElementsAre("LayerNormalization");
  EXPECT_THAT(Normalization{}.steps(), whole);
  EXPECT_THAT(Normalization{.divides = false}.steps(), whole);
  EXPECT_THAT(Normalization{.follows_transpose = true}.steps(), whole);
  EXPECT_THAT((Normalization{{1}, {6, 1}}.steps()), whole);
  EXPECT_THAT((Normalization{{2, -2}, {6, 24}}.steps()), whole);
  EXPECT_THAT(Normalization{.centres = false}.steps(), ElementsAre("RMSNormalization"));
}

TEST(RecognizeBlocks, LeavesANormalizationWhoseScaleBroadcastsIt) {
  EXPECT_THAT((Normalization{.list_shape = {3, 1, 1, 24}}.steps()), Contains("ReduceMean"));
}

// As PyTorch's exporter writes it before opset 18.
struct Groups {
  int64_t channels = 12;
  Integers folded = {0, 4, -1};
  Dims list_shape = {12, 1, 1};
  double inner_scale = 1;

  std::vector<std::string> steps() const {
    Network net;
    const ValueId x = net.conv(net.feed("x", net.uniform({2, 3, 6, 10})), {channels, 3, 1, 1});
    ValueId y = net.node("InstanceNormalization",
                         {net.node("Reshape", {x, net.list(folded)}),
                          net.constant(Tensor::full(folded[1], inner_scale)),
                          net.constant(Tensor::full(folded[1], 0))},
                         {{"epsilon", 0.25F}});
    y = net.node("Reshape", {y, net.node("Shape", {x})});
    y = net.node("Mul", {y, net.constant(net.uniform(list_shape))});
    y = net.node("Add", {y, net.constant(net.uniform(list_shape))});
    net.output(net.node("Mul", {y, net.node("Sigmoid", {y})}));
    return net.checked_steps();
  }
};

TEST(RecognizeBlocks, FindsGroupNormalization) {
  const auto whole = ElementsAre("Conv", "GroupNormalization+Silu");
  EXPECT_THAT(Groups{}.steps(), whole);
  EXPECT_THAT((Groups{.folded = {0, 1, -1}, .list_shape = {1, 12, 1, 1}}.steps()), whole);
}

TEST(RecognizeBlocks, LeavesWhatOnlyLooksLikeGroupNormalization) {
  for (const Groups& groups :
       {Groups{.channels = 1}, Groups{.folded = {0, 5, -1}}, Groups{.folded = {1, 4, -1}},
        Groups{.folded = {0, 2, -1}, .list_shape = {6, 1}}, Groups{.inner_scale = 2}}) {
    EXPECT_THAT(groups.steps(), Contains("InstanceNormalization"));
  }
}

struct Heads {
  Dims batch = {2, 3};
  Dims key_batch = batch;
  std::optional<Tensor> mask{};
  std::string scaling = "Div";
  bool transposes = false;
  int64_t queries = 250;
  int64_t keys = 37;

  std::vector<std::string> steps() const {
    Network net;
    const auto operand = [&](const char* name, Dims shape, int64_t rows, int64_t columns) {
      shape.push_back(rows);
      shape.push_back(columns);
      return net.feed(name, net.uniform(shape));
    };
    ValueId y =
        net.node("MatMul", {operand("q", batch, queries, 10), operand("k", key_batch, 10, keys)});
    y = scaling.empty() ? y : net.node(scaling, {y, net.number(-0.3)});
    y = mask ? net.node("Add", {net.feed("mask", *mask), y}) : y;
    y = net.node("MatMul", {net.node("Softmax", {y}), operand("v", key_batch, keys, 19)});
    net.output(transposes ? net.node("Transpose", {y}, {{"perm", Integers{0, 2, 1, 3}}}) : y);
    return net.checked_steps();
  }
};

TEST(RecognizeBlocks, FindsAttention) {
  const auto whole = ElementsAre("Attention");
  EXPECT_THAT(Heads{}.steps(), whole);
  EXPECT_THAT((Heads{.batch = 4, .scaling = "Mul"}.steps()), whole);
  EXPECT_THAT((Heads{.batch = {}, .scaling = ""}.steps()), whole);
  EXPECT_THAT((Heads{.mask = Network().uniform({2, 1, 1, 37}), .transposes = true}.steps()), whole);
  EXPECT_THAT((Heads{.mask = Network().uniform({250, 1})}.steps()), whole);
}

// As PyTorch's exporter writes `scaled_dot_product_attention`, if `scale` gives the root.
std::vector<std::string> scaled_attention(
    const std::function<ValueId(Network&, ValueId q)>& scale) {
  Network net;
  const ValueId q = net.feed("q", net.uniform({2, 3, 20, 9}));
  const ValueId k = net.feed("k", net.uniform({2, 3, 9, 31}));
  const ValueId factor = scale(net, q);
  const ValueId scores =
      net.node("MatMul", {net.node("Mul", {q, factor}), net.node("Mul", {factor, k})});
  net.output(net.node("MatMul",
                      {net.node("Softmax", {scores}), net.feed("v", net.uniform({2, 3, 31, 5}))}));
  return net.checked_steps();
}

TEST(RecognizeBlocks, AttentionTakesScalesThatTheShapesDecide) {
  EXPECT_THAT(scaled_attention([](Network& net, ValueId q) {
                const ValueId size = net.node("Shape", {q}, {{"start", int64_t{-1}}});
                return net.node("Sqrt", {net.node("Cast", {size}, {{"to", DType::float32}})});
              }),
              ElementsAre("Attention"));
  EXPECT_THAT(scaled_attention([](Network& net, ValueId) { return net.number(0.7); }),
              ElementsAre("Attention"));
  EXPECT_THAT(scaled_attention([](Network& net, ValueId) { return net.number(1e-20); }),
              ElementsAre("Mul", "Mul", "Attention"));
  EXPECT_THAT(scaled_attention([](Network& net, ValueId) { return net.feed("s", net.uniform(1)); }),
              ElementsAre("Mul", "Mul", "Attention"));
}

TEST(RecognizeBlocks, AttentionLeavesAScaleForEachFeature) {
  Network net;
  const ValueId q =
      net.node("Mul", {net.feed("q", net.uniform({3, 20, 9})), net.constant(net.uniform(9))});
  const ValueId scores = net.node("MatMul", {q, net.feed("k", net.uniform({3, 9, 31}))});
  net.output(
      net.node("MatMul", {net.node("Softmax", {scores}), net.feed("v", net.uniform({3, 31, 5}))}));
  EXPECT_THAT(net.checked_steps(), ElementsAre("Mul", "Attention"));
}

TEST(RecognizeBlocks, AQueryThatSeesNoKeyGivesNanAsASoftmaxDoes) {
  const Tensor mask = Tensor::full({250, 37}, 0);
  copy_into(mask.slice(0, {.stop = 2}), Tensor::full({2, 37}, -INFINITY));
  mask.set({1, 36}, 0);
  mask.set({2, 3}, NAN);
  mask.set({3, 3}, INFINITY);
  mask.set({4, 3}, -3e38);
  EXPECT_THAT(Heads{.mask = mask}.steps(), ElementsAre("Attention"));
}

TEST(RecognizeBlocks, AttentionCarriesItsPeaksFromOneChunkOfKeysToTheNext) {
  // Each entry of the batch hides other keys: none, early ones, late ones, all, and so on.
  constexpr int64_t keys = 301;
  const Tensor mask = Tensor::full({8, 1, 1, keys}, 0);
  for (int64_t key = 0; key < keys; ++key) {
    mask.set({1, 0, 0, key}, key < 200 ? -INFINITY : 0);
    mask.set({2, 0, 0, key}, key > 3 ? -INFINITY : 0);
    mask.set({3, 0, 0, key}, -INFINITY);
    mask.set({4, 0, 0, key}, static_cast<double>(key) / 8);
    mask.set({5, 0, 0, key}, std::numeric_limits<float>::lowest());
  }
  mask.set({6, 0, 0, 5}, NAN);
  mask.set({7, 0, 0, 150}, INFINITY);
  for (const int64_t queries : {13, 49, 130}) {
    EXPECT_THAT((Heads{.batch = {8, 2}, .mask = mask, .queries = queries, .keys = keys}.steps()),
                ElementsAre("Attention"));
    for (const int64_t count : {1, 96, 97}) {
      EXPECT_THAT((Heads{.queries = queries, .keys = count}.steps()), ElementsAre("Attention"));
    }
  }
}

TEST(RecognizeBlocks, LeavesAttentionThatBroadcasts) {
  EXPECT_THAT((Heads{.key_batch = {2, 1}}.steps()), Contains("Softmax"));
  EXPECT_THAT((Heads{.batch = 3, .mask = Network().uniform({2, 1, 1, 37})}.steps()),
              Contains("Softmax"));
}

}  // namespace
}  // namespace stridewise::testing
