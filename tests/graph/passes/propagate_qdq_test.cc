#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

class PropagateQdq : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(PropagateQdq);

ValueId convert(Network& net, const std::string& type, ValueId x, double scale, int zero_point,
                DType dtype) {
  return net.node(type, {x, net.number(scale), net.number(zero_point, dtype)});
}

std::vector<std::string> pool_steps(DType dtype, double scale, double output_scale) {
  Network net;
  const ValueId x = net.node("Mul", {net.feed("x", net.uniform({2, 5, 9, 8})), net.number(12)});
  const ValueId codes = convert(net, "QuantizeLinear", x, scale, 17, dtype);
  const ValueId pooled =
      net.node("MaxPool", {convert(net, "DequantizeLinear", codes, scale, 17, dtype)},
               {{"kernel_shape", Integers{3, 2}},
                {"strides", Integers{2, 2}},
                {"pads", Integers{1, 1, 1, 0}}});
  net.output(convert(net, "QuantizeLinear", pooled, output_scale, 17, dtype));
  return net.checked_steps(0);
}

TEST_P(PropagateQdq, PoolsCodesThatKeepTheirMeaning) {
  for (const DType dtype : {DType::int8, DType::uint8}) {
    EXPECT_THAT(pool_steps(dtype, 0.07, 0.07), ElementsAre("Mul+QuantizeLinear", "MaxPool"));
    EXPECT_THAT(pool_steps(dtype, 0.07, 0.08),
                ElementsAre("Mul+QuantizeLinear", "Requantize", "MaxPool"));
    EXPECT_THAT(pool_steps(dtype, -0.07, -0.07), Contains("DequantizeLinear"));
  }
}

// DequantizeLinear twice -> Add or Mul -> QuantizeLinear, on random codes in random layouts.
struct Sum {
  Dims first_shape = {2, 7, 9, 41};
  Dims second_shape = first_shape;
  std::string activation{};
  double output_scale = 0.06;
  std::string op = "Add";

  std::vector<std::string> steps(uint64_t seed = 1) const {
    Network net(seed);
    const auto any_type = [&] { return net.random.pick({DType::int8, DType::uint8}); };
    const auto operand = [&](const std::string& name, const Dims& shape, double scale) {
      const DType dtype = any_type();
      const Tensor codes = Tensor::empty(
          shape, dtype,
          shape.size() == 4 && net.random.one_in(2) ? Layout::channels_last : Layout::row_major);
      copy_into(codes, net.codes(shape, dtype));
      return convert(net, "DequantizeLinear", net.feed(name, codes), scale,
                     net.random.element(dtype).as<int>(), dtype);
    };

    ValueId y = net.node(op, {operand("a", first_shape, 0.03), operand("b", second_shape, 0.09)});
    if (activation == "Clip") {
      y = net.node("Clip", {y, net.number(-1.1), net.number(6)});
    } else if (!activation.empty()) {
      y = net.node(activation, {y});
    }

    const DType dtype = any_type();
    net.output(convert(net, "QuantizeLinear", y, output_scale, net.random.element(dtype).as<int>(),
                       dtype));
    return net.checked_steps(0);
  }
};

// With these scales every other sum is within rounding of a tie.
TEST_P(PropagateQdq, AddsCodesAsTheFloatGraphDoes) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    EXPECT_THAT(Sum{}.steps(seed), ElementsAre("QLinearAdd"));
  }
  EXPECT_THAT(Sum{.output_scale = 1e-14}.steps(), ElementsAre("QLinearAdd"));
  EXPECT_THAT(Sum{.output_scale = 1e-20}.steps(), Contains("QuantizeLinear"));
}

TEST_P(PropagateQdq, AddsCodesThatBroadcast) {
  EXPECT_THAT((Sum{.second_shape = {7, 1, 1}}.steps()), ElementsAre("QLinearAdd"));
  EXPECT_THAT((Sum{.first_shape = {}, .second_shape = 5}.steps()), ElementsAre("QLinearAdd"));
  EXPECT_THAT((Sum{.first_shape = {}}.steps()), ElementsAre("QLinearAdd"));
}

TEST_P(PropagateQdq, MultipliesCodesAsTheFloatGraphDoes) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const Dims second = seed % 2 == 0 ? Dims{2, 7, 9, 41} : Dims{2, 7, 1, 1};
    EXPECT_THAT((Sum{.second_shape = second, .output_scale = 0.27, .op = "Mul"}.steps(seed)),
                ElementsAre("QLinearMul"));
  }
  EXPECT_THAT((Sum{.output_scale = 1e-14, .op = "Mul"}.steps()), ElementsAre("QLinearMul"));
  EXPECT_THAT((Sum{.activation = "Clip", .op = "Mul"}.steps()), ElementsAre("QLinearMul+Clip"));
}

TEST_P(PropagateQdq, TakesAClipAlong) {
  EXPECT_THAT(Sum{.activation = "Relu"}.steps(), ElementsAre("QLinearAdd+Relu"));
  EXPECT_THAT(Sum{.activation = "Clip"}.steps(), ElementsAre("QLinearAdd+Clip"));
  EXPECT_THAT(Sum{.activation = "Tanh"}.steps(),
              ElementsAre("DequantizeLinear+DequantizeLinear+Add+Tanh+QuantizeLinear"));
}

// What a quantiser makes of a network: each operator's result is rounded to 8 bits. Scales are
// powers of two where sums are taken, so that the float graph is exact too.
class QuantizedGraph : public Network {
 public:
  explicit QuantizedGraph(uint64_t seed) : Network(seed) {
    const Dims shape = {random.between(1, 2), random.pick({4, 20, 72}), random.pick({2, 4}), 8};
    values_.push_back({rounded(feed("x", uniform(shape))), shape});
    for (int64_t count = random.between(2, 10); count > 0; --count) {
      const Shaped y = grow(random.one_in(5) ? any_value() : values_.back());
      values_.push_back({rounded(y.id), y.shape});
      if (count == 1 || random.one_in(10)) {
        output(values_.back().id);
      }
    }
  }

 private:
  struct Shaped {
    ValueId id;
    Dims shape;
  };

  Shaped any_value() { return values_[random.between(0, std::ssize(values_) - 1)]; }

  ValueId rounded(ValueId x) {
    if (random.one_in(2)) {
      scale_ = random.pick({0x1p-4, 0x1p-5, 0x1p-6});
      zero_point_ = static_cast<int>(random.between(60, 127));
    }
    const ValueId codes = convert(*this, "QuantizeLinear", x, scale_, zero_point_, dtype_);
    return convert(*this, "DequantizeLinear", codes, scale_, zero_point_, dtype_);
  }

  Shaped grow(Shaped x) {
    const Shaped other = any_value();
    const ValueId second = other.shape == x.shape ? other.id : x.id;
    switch (random.between(0, 9)) {
      case 0:
        return {node("Mul", {x.id, rounded(node("Sigmoid", {x.id}))}), x.shape};
      case 1:
        return {node(random.pick({"Tanh", "HardSwish", "Relu", "Identity"}), {x.id}), x.shape};
      case 2:
      case 3:
        return {node(random.pick({"Add", "Add", "Mul", "Sub"}), {second, x.id}), x.shape};
      case 4:
        return {node("Mul", {rounded(node("GlobalAveragePool", {x.id})), x.id}), x.shape};
      case 5:
        return {swap_halves(x.id), x.shape};
      case 6: {
        const ValueId small = node("MaxPool", {x.id},
                                   {{"kernel_shape", Integers{2, 2}}, {"strides", Integers{2, 2}}});
        return {node("Resize",
                     {rounded(small), no_value, no_value, list({x.shape.begin(), x.shape.end()})}),
                x.shape};
      }
      default:
        return {convolve(x), x.shape};
    }
  }

  ValueId swap_halves(ValueId x) {
    const ValueId first =
        node("Split", {x}, {{"axis", int64_t{1}}, {"num_outputs", int64_t{2}}}, 2);
    return node("Concat", {rounded(first + 1), rounded(first)}, {{"axis", int64_t{1}}});
  }

  ValueId convolve(const Shaped& x) {
    const int64_t groups = random.one_in(3) ? x.shape[1] : 1;
    const int64_t side = groups > 1 || x.shape[1] < 50 ? random.pick({1, 3}) : 1;
    const ValueId w = constant(codes({x.shape[1], x.shape[1] / groups, side, side}, DType::int8));
    return node("Conv", {x.id, convert(*this, "DequantizeLinear", w, 0x1p-9, 0, DType::int8)},
                {{"group", groups}, {"auto_pad", "SAME_UPPER"}});
  }

  DType dtype_ = random.pick({DType::int8, DType::uint8});
  double scale_ = 0x1p-6;
  int zero_point_ = 100;
  std::vector<Shaped> values_;
};

TEST_P(PropagateQdq, RandomGraphsGiveTheCodesOfTheirFloatSelves) {
  std::string all_steps;
  for (uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    for (const std::string& step : QuantizedGraph(seed).checked_steps(0)) {
      all_steps += step + " ";
    }
  }
  for (const char* fusion : {"QLinearConv+Sigmoid+Mul", "QLinearConv+QLinearAdd", " Requantize",
                             " QLinearGlobalAveragePool", " QLinearMul", "Sub+QuantizeLinear"}) {
    EXPECT_NE(all_steps.find(fusion), std::string::npos) << fusion;
  }
}

TEST_P(PropagateQdq, ATableCoversEveryByte) {
  for (const DType dtype : {DType::int8, DType::uint8}) {
    Network net;
    const Tensor bits = Tensor::empty(256 + 37, DType::uint8);
    for_each_index(bits.shape(), [&](const Dims& at) { bits.set(at, at[0] % 256); });
    const ValueId x = net.feed("x", copy(View(bits.storage(), dtype, bits.shape())));
    const ValueId y = net.node("Sin", {convert(net, "DequantizeLinear", x, 0.37, 9, dtype)});
    net.output(convert(net, "QuantizeLinear", y, 0.0071, 120, DType::uint8));
    EXPECT_THAT(net.checked_steps(0), ElementsAre("Sin"));
  }
}

TEST_P(PropagateQdq, AProductTakesItsScalesBiasResidualAndActivation) {
  for (const int64_t rows : {1, 5, 70}) {
    Network net;
    const ValueId x = net.feed("x", net.codes({rows, 90}, DType::uint8));
    const ValueId w = net.node("DequantizeLinear",
                               {net.constant(net.codes({70, 90}, DType::int8)),
                                net.node("Abs", {net.constant(net.uniform(70))})},
                               {{"axis", int64_t{0}}});
    const ValueId product = net.node("Gemm",
                                     {convert(net, "DequantizeLinear", x, 1e-4, 131, DType::uint8),
                                      w, net.constant(net.uniform(70))},
                                     {{"transB", int64_t{1}}});
    net.output(
        net.node("Tanh", {net.node("Add", {product, net.feed("r", net.uniform({rows, 70}))})}));
    EXPECT_THAT(net.checked_steps(), ElementsAre("MatMulInteger+Add+Tanh"));
  }
}

TEST_P(PropagateQdq, AnIntegerProductTakesAScaleThatVaries) {
  const auto steps = [](const Dims& scale_shape) {
    Network net;
    const ValueId sums =
        net.node("MatMulInteger", {net.feed("x", net.codes({2, 20, 33}, DType::uint8)),
                                   net.constant(net.codes({33, 20}, DType::int8))});
    const ValueId scaled = net.node("Mul", {net.feed("scale", net.uniform(scale_shape)),
                                            net.node("Cast", {sums}, {{"to", DType::float32}})});
    net.output(net.node("Add", {net.constant(net.uniform(20)), scaled}));
    return net.checked_steps();
  };
  EXPECT_THAT(steps({}), ElementsAre("MatMulInteger+Mul+Add"));
  EXPECT_THAT(steps(20), ElementsAre("MatMulInteger+Mul+Add"));
  EXPECT_THAT(steps({20, 1}), ElementsAre("MatMulInteger", "Cast", "Mul", "Add"));
}

// The sums reach 8 million either way, so each filter's bias would overflow them.
TEST_P(PropagateQdq, ANearlyDeadFilterKeepsItsBias) {
  for (const int64_t groups : {1, 2}) {
    Network net;
    const ValueId x =
        net.feed("x", Tensor::full({1, groups == 1 ? 64 : 2, 3, 3}, 255, DType::uint8));
    const Tensor w = Tensor::full({2, groups == 1 ? 64 : 1, 2, 2}, 127, DType::int8);
    copy_into(w.slice(0, {.start = 1}), Tensor::full({1, w.shape()[1], 2, 2}, -127, DType::int8));
    const ValueId bias = net.constant(Tensor::of<int32_t>({INT32_MAX - 9, -INT32_MAX}));
    const ValueId y =
        net.node("Conv",
                 {convert(net, "DequantizeLinear", x, 0x1p-5, 0, DType::uint8),
                  convert(net, "DequantizeLinear", net.constant(w), 0x1p-26, 0, DType::int8),
                  net.node("DequantizeLinear", {bias, net.number(0x1p-31)})},
                 {{"group", groups}});
    net.output(convert(net, "QuantizeLinear", y, 0.01, 128, DType::uint8));
    EXPECT_THAT(net.checked_steps(0), ElementsAre("QLinearConv"));
    EXPECT_EQ(net.compile().run(net.inputs)[0].at({0, 0, 0, 0}).as<int>(), 228);
  }
}

TEST_P(PropagateQdq, ReportsFaultsInTheModelsOwnTerms) {
  EXPECT_REFUSED(Sum{.second_shape = 5}.steps(), "(Add): shapes");
}

}  // namespace
}  // namespace stridewise::testing
