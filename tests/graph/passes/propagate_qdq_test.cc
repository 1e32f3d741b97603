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
    EXPECT_THAT(pool_steps(dtype, 0.07, 0.07), ElementsAre("Mul", "QuantizeLinear", "MaxPool"));
    EXPECT_THAT(pool_steps(dtype, 0.07, 0.08), Contains("DequantizeLinear"));
    EXPECT_THAT(pool_steps(dtype, -0.07, -0.07), Contains("DequantizeLinear"));
  }
}

// DequantizeLinear twice -> Add -> QuantizeLinear, on random codes in random layouts.
struct Sum {
  Dims first_shape = {2, 7, 9, 41};
  Dims second_shape = first_shape;
  std::string activation{};
  double output_scale = 0.06;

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

    ValueId y =
        net.node("Add", {operand("a", first_shape, 0.03), operand("b", second_shape, 0.09)});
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
  EXPECT_THAT(Sum{.output_scale = 1e-20}.steps(), ElementsAre("QLinearAdd"));
}

TEST_P(PropagateQdq, AddsCodesThatBroadcast) {
  EXPECT_THAT((Sum{.second_shape = {7, 1, 1}}.steps()), ElementsAre("QLinearAdd"));
  EXPECT_THAT((Sum{.first_shape = {}, .second_shape = 5}.steps()), ElementsAre("QLinearAdd"));
  EXPECT_THAT((Sum{.first_shape = {}}.steps()), ElementsAre("QLinearAdd"));
}

TEST_P(PropagateQdq, TakesAClipAlong) {
  EXPECT_THAT(Sum{.activation = "Relu"}.steps(), ElementsAre("QLinearAdd+Relu"));
  EXPECT_THAT(Sum{.activation = "Clip"}.steps(), ElementsAre("QLinearAdd+Clip"));
  EXPECT_THAT(Sum{.activation = "Tanh"}.steps(), Contains("Add"));
}

TEST_P(PropagateQdq, ReportsFaultsInTheModelsOwnTerms) {
  EXPECT_REFUSED(Sum{.second_shape = 5}.steps(), "(Add): shapes");
}

}  // namespace
}  // namespace stridewise::testing
