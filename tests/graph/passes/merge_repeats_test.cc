#include <functional>

#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

struct Repeats : Network {
  using Network::Network;

  ValueId filled_like(ValueId like, float fill) {
    return node("ConstantOfShape", {node("Shape", {like})}, {{"value", Tensor::of<float>({fill})}});
  }

  ValueId x = feed("x", uniform({40, 50}));
};

TEST(MergeRepeats, ComputesAMaskOnce) {
  Repeats net;
  for (int layer = 0; layer < 3; ++layer) {
    const ValueId ramp =
        net.node("CumSum", {net.filled_like(net.x, 1), net.number(1, DType::int64)});
    net.output(net.node("Add", {net.x, ramp}));
  }
  EXPECT_THAT(net.checked_steps(0), ElementsAre("ConstantOfShape", "CumSum", "Add", "Add", "Add"));
}

TEST(MergeRepeats, KeepsEveryOutput) {
  Repeats net;
  net.output(net.filled_like(net.x, 2));
  net.output(net.filled_like(net.x, 2));
  EXPECT_THAT(net.checked_steps(0), ElementsAre("ConstantOfShape", "ConstantOfShape"));
}

TEST(MergeRepeats, TellsApartNodesThatDifferInOneThing) {
  using Variant = std::function<ValueId(Repeats&, bool)>;
  const auto ones = [](Repeats& net) { return net.filled_like(net.x, 1); };
  const std::vector<Variant> variants = {
      [](Repeats& net, bool other) { return net.filled_like(net.x, other ? 2 : 3); },
      [&](Repeats& net, bool other) { return net.node(other ? "Exp" : "Neg", {ones(net)}); },
      [&](Repeats& net, bool other) {
        return net.node("Div", {ones(net), net.number(other ? 0.0 : -0.0)});
      },
      [&](Repeats& net, bool other) {
        return net.node("Trilu", {ones(net)}, {{"upper", int64_t{other}}});
      },
      [&](Repeats& net, bool /*other*/) {
        return net.node("Mul", {ones(net), net.constant(net.uniform({40, 50}))});
      },
      [&](Repeats& net, bool other) {
        const ValueId like = net.number(0, other ? DType::int32 : DType::float16);
        const ValueId cast = net.node("CastLike", {net.filled_like(net.x, 1.5), like});
        return net.node("Cast", {cast}, {{"to", DType::float32}});
      }};

  for (const Variant& variant : variants) {
    Repeats net;
    net.output(net.node("Less", {variant(net, false), variant(net, true)}));
    net.output(net.node("Greater", {variant(net, false), variant(net, true)}));
    net.checked_steps(0);
  }
}

TEST(MergeRepeats, DrawsEachRandomTensor) {
  Repeats net;
  const auto draw = [&] { return net.node("RandomUniformLike", {net.filled_like(net.x, 1)}); };
  net.output(net.node("Sub", {draw(), draw()}));

  const std::vector<float> gaps = to_vector<float>(net.compile().run(net.inputs)[0]);
  EXPECT_LT(std::ranges::count(gaps, 0.0F), 10);
}

}  // namespace
}  // namespace stridewise::testing
