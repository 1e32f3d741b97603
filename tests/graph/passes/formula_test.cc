#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

class Formulas : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(Formulas);

// A tangle of element-wise nodes over numbers and tensors that broadcast, perhaps after a layer.
class Tangle : public Network {
 public:
  explicit Tangle(uint64_t seed) : Network(seed) {
    const Layout layout = random.pick({Layout::row_major, Layout::channels_last});
    const ValueId x = feed("x", copy(uniform(shape_), layout));
    values_.push_back(random.one_in(2) ? x : conv(x, {shape_[1], shape_[1], 1, 1}));
    for (int64_t count = random.between(2, 24); count > 0; --count) {
      values_.push_back(grow(random.one_in(6) ? any_value() : values_.back()));
      if (count == 1 || random.one_in(12)) {
        output(values_.back());
      }
    }
  }

 private:
  ValueId any_value() { return values_[random.between(0, std::ssize(values_) - 1)]; }

  // Each keeps its result small, and none magnifies an error much.
  ValueId grow(ValueId x) {
    switch (random.between(0, 7)) {
      case 0:
        return node(random.pick({"Tanh", "Sigmoid", "Relu", "Abs", "Neg", "Sin", "Erf", "Mish"}),
                    {x});
      case 1:
        return node("Clip", {x, number(-0.7), number(0.9)});
      case 2:
        return node("Div", {x, number(random.pick({3.0, -1.5}))});
      case 3:
        return node("Where", {feed(new_name(), flags()), x, operand()});
      default: {
        const std::string type = random.pick({"Add", "Sub", "Mul", "Mul", "Max", "Min"});
        return random.one_in(2) ? node(type, {x, operand()}) : node(type, {operand(), x});
      }
    }
  }

  ValueId operand() {
    switch (random.between(0, 4)) {
      case 0:
        return any_value();
      case 1: {
        const ValueId small = feed(new_name(), uniform(broadcasting_shape()));
        return random.one_in(2) ? small : node("Cos", {small});
      }
      default:
        return constant(uniform(random.one_in(2) ? Dims() : Dims(1)));
    }
  }

  Tensor flags() { return codes(broadcasting_shape(), DType::boolean); }

  Dims broadcasting_shape() {
    Dims shape = shape_;
    for (int64_t& size : shape) {
      size = random.one_in(2) ? 1 : size;
    }
    return shape;
  }

  std::string new_name() const { return "input" + std::to_string(inputs.size()); }

  Dims shape_ = {random.between(1, 2), random.pick({3, 17}), random.between(1, 9),
                 random.pick({5, 70})};
  std::vector<ValueId> values_;
};

TEST_P(Formulas, AgreeWithTheirNodesAndOnAnyThreadCount) {
  size_t longest = 0;
  for (uint64_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const Tangle net(seed);
    for (const std::string& step : net.checked_steps()) {
      longest = std::max<size_t>(longest, std::ranges::count(step, '+') + 1);
    }
    EXPECT_TRUE(is_close(net.compile({.threads = 1}).run(net.inputs).back(),
                         net.compile({.threads = 3}).run(net.inputs).back(), 0));
  }
  EXPECT_GE(longest, 16);
}

TEST_P(Formulas, KeepZerosSignsInfinitiesAndNan) {
  Network net;
  const ValueId x =
      net.feed("x", Tensor::of<float>({0.0F, -0.0F, INFINITY, -INFINITY, NAN, 1e-40F}));
  const ValueId y =
      net.node("Sub", {net.node("Mul", {net.node("Neg", {x}), net.number(2)}), net.number(0)});
  net.output(net.node("Div", {net.number(1), y}));
  EXPECT_THAT(net.checked_steps(0), ElementsAre("Neg+Mul+Sub+Div"));
}

TEST_P(Formulas, TakeComparisonsAndLogic) {
  const Tensor numbers = Tensor::of<float>({0.0F, -0.0F, 1, -2, INFINITY, -INFINITY, NAN, 1e-40F});
  for (const char* relation : {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}) {
    for (const char* logic : {"And", "Or", "Xor"}) {
      Network net;
      const ValueId x = net.feed("x", copy(numbers.reshape({8, 1})));
      const ValueId holds = net.node(relation, {x, net.feed("y", numbers)});
      const ValueId flags = net.feed("flags", Tensor::of<bool>({false, true}).reshape({2, 1, 1}));
      const ValueId both = net.node(logic, {net.node("Not", {holds}), flags});
      net.output(net.node("Cast", {both}, {{"to", DType::float32}}));
      EXPECT_THAT(net.checked_steps(0),
                  ElementsAre(concatenate(relation, "+Not+", logic, "+Cast")));
    }
  }
}

TEST_P(Formulas, MakeAnActivationOfAChoice) {
  Network net;
  const ValueId x = net.conv(net.feed("x", net.uniform({1, 3, 6, 7})), {20, 3, 1, 1});
  net.output(net.node("Where", {net.node("Greater", {x, net.number(0)}), x,
                                net.node("Mul", {x, net.number(0.1)})}));
  EXPECT_THAT(net.checked_steps(), ElementsAre("Conv+Greater+Mul+Where"));
}

TEST_P(Formulas, LeaveTruthsThatAreStored) {
  Network net;
  const ValueId x = net.node("Abs", {net.node("Sin", {net.feed("x", net.uniform(40))})});
  net.output(net.node("Not", {net.node("Less", {x, net.number(0.5)})}));
  EXPECT_THAT(net.checked_steps(0), ElementsAre("Sin+Abs", "Less", "Not"));
}

// The kernels know the first two formulas, and not the last.
TEST_P(Formulas, ScaleARampInEveryKindOfLayer) {
  for (const Dims& weights : {Dims{52, 40, 1, 1}, {32, 40, 3, 3}, {40, 1, 3, 3}, {40, 1, 5, 5}}) {
    for (const char* activation : {"HardSwish", "Relu", "Softsign"}) {
      Network net;
      const ValueId x = net.conv(net.feed("x", net.uniform({1, 8, 19, 21})), {40, 8, 1, 1});
      ValueId y = net.node(activation, {net.conv(x, weights, {{"group", 40 / weights[1]}})});
      y = net.node("Add", {net.node("Mul", {y, net.number(-0.75)}), net.number(0.3)});
      net.output(net.node("MaxPool", {y}, {{"kernel_shape", Integers{2, 2}}}));
      EXPECT_THAT(net.checked_steps(),
                  ::testing::Contains(::testing::HasSubstr(activation + std::string("+Mul+Add"))));
    }
  }
}

TEST_P(Formulas, LeaveANumberThatAddsAxesAsATensor) {
  Network net;
  const ValueId x = net.node("Abs", {net.feed("x", net.uniform(5))});
  net.output(net.node("Add", {x, net.constant(net.uniform({1, 1, 1}))}));
  EXPECT_THAT(net.checked_steps(0), ElementsAre("Abs+Add"));
  EXPECT_EQ(net.compile().run(net.inputs)[0].shape(), (Dims{1, 1, 5}));
}

TEST_P(Formulas, KeepACastThatRounds) {
  Network net;
  const ValueId x = net.node("Exp", {net.feed("x", net.uniform(50))});
  const ValueId half = net.node("Cast", {x}, {{"to", DType::float16}});
  net.output(net.node("Neg", {net.node("Cast", {half}, {{"to", DType::float32}})}));
  EXPECT_THAT(net.checked_steps(0), ElementsAre("Exp", "Cast", "Cast+Neg"));
}

TEST_P(Formulas, ReportFaultsInTheModelsOwnTerms) {
  Network net;
  net.output(net.node(
      "Add", {net.node("Abs", {net.feed("x", net.uniform(5))}), net.feed("y", net.uniform(4))}));
  EXPECT_REFUSED(net.checked_steps(), "node 'n1' (Add): shapes");
}

}  // namespace
}  // namespace stridewise::testing
