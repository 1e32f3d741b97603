#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

template <class T>
Tensor row(std::initializer_list<T> values) {
  return Tensor::of<T>(values).reshape({1, 1, -1});
}

std::vector<float> convolved(const std::string& type, const AttributeList& attributes) {
  return to_vector<float>(
      run_node(type, {row<float>({1, 2, 3}), row<float>({1, 10})}, attributes)[0]);
}

TEST(ConvOperator, ReadsItsAttributes) {
  EXPECT_THAT(convolved("Conv", {}), ElementsAre(21, 32));
  EXPECT_THAT(convolved("Conv", {{"pads", Integers{1, 0}}}), ElementsAre(10, 21, 32));
  EXPECT_THAT(convolved("Conv", {{"auto_pad", "SAME_UPPER"}}), ElementsAre(21, 32, 3));
  EXPECT_THAT(convolved("Conv", {{"dilations", Integers{2}}}), ElementsAre(31));
  EXPECT_THAT(convolved("Conv", {{"strides", Integers{2}}, {"pads", Integers{0, 1}}}),
              ElementsAre(21, 3));
}

TEST(ConvOperator, RefusesBadArguments) {
  EXPECT_REFUSED(convolved("Conv", {{"kernel_shape", Integers{3}}}), "kernel_shape is [3]");
  EXPECT_REFUSED(convolved("Conv", {{"strides", Integers{1, 1}}}), "strides must have an entry");
  EXPECT_REFUSED(convolved("Conv", {{"pads", Integers{1}}}), "pads must have 2 entries");
  EXPECT_REFUSED(convolved("Conv", {{"group", int64_t{0}}}), "group");
  EXPECT_REFUSED(convolved("ConvInteger", {}), "x must have type int8 or uint8");

  const Tensor x = row<float>({1});
  EXPECT_REFUSED(run_node("Conv", {x}), "input 1 is missing");
  EXPECT_REFUSED(run_node("Conv", {x, x, std::nullopt, x}),
                 "input 3 is given, but Conv has no such input");
  EXPECT_REFUSED(run_node("Conv", {row<int8_t>({1}), row<int8_t>({1})}), "floating-point");
}

TEST(ConvOperator, SeesRunTimeWeightsChangeInPlace) {
  Network net;
  const Tensor w = row<float>({1, 10});
  net.output(net.node("Conv", {net.feed("x", row<float>({1, 2, 3})), net.feed("w", w)}));
  const graph::Program program = net.compile();

  EXPECT_THAT(to_vector<float>(program.run(net.inputs)[0]), ElementsAre(21, 32));
  w.set({0, 0, 1}, 100);
  EXPECT_THAT(to_vector<float>(program.run(net.inputs)[0]), ElementsAre(201, 302));
}

TEST(ConvTransposeOperator, ReadsItsAttributes) {
  const auto with_stride_two = [](AttributeList attributes) {
    attributes.emplace_back("strides", Integers{2});
    return convolved("ConvTranspose", attributes);
  };
  EXPECT_THAT(with_stride_two({}), ElementsAre(1, 10, 2, 20, 3, 30));
  EXPECT_THAT(with_stride_two({{"pads", Integers{2, 1}}}), ElementsAre(2, 20, 3));
  EXPECT_THAT(with_stride_two({{"output_padding", Integers{1}}}),
              ElementsAre(1, 10, 2, 20, 3, 30, 0));
  EXPECT_THAT(with_stride_two({{"output_shape", Integers{5}}}), ElementsAre(10, 2, 20, 3, 30));
  EXPECT_THAT(with_stride_two({{"output_shape", Integers{1, 1, 5}}, {"auto_pad", "SAME_UPPER"}}),
              ElementsAre(1, 10, 2, 20, 3));
}

TEST(ConvIntegerOperator, PadsWithTheZeroPoint) {
  const Tensor y = run_node("ConvInteger",
                            {row<uint8_t>({11, 12}), row<int8_t>({-1, 8}),
                             Tensor::of<uint8_t>({10}), Tensor::of<int8_t>({-2})},
                            {{"pads", Integers{1, 1}}})[0];
  EXPECT_THAT(to_vector<int32_t>(y), ElementsAre(10, 21, 2));
}

TEST(QLinearConvOperator, TakesAScaleAndZeroPointPerChannel) {
  std::vector<std::optional<View>> inputs;
  const Tensor tensors[] = {
      row<uint8_t>({12, 16}),     Tensor::of<float>({0.5}),
      Tensor::of<uint8_t>({10}),  Tensor::of<int8_t>({3, 3}).reshape({2, 1, 1}),
      Tensor::of<float>({1, 4}),  Tensor::of<int8_t>({1, 4}),
      Tensor::of<float>({2}),     Tensor::of<int8_t>({-5}),
      Tensor::of<int32_t>({4, 0})};
  inputs.assign(std::begin(tensors), std::end(tensors));
  EXPECT_THAT(to_vector<int8_t>(run_node("QLinearConv", inputs)[0]), ElementsAre(-3, -1, -7, -11));

  inputs[2] = tensors[7];
  EXPECT_REFUSED(run_node("QLinearConv", inputs), "x_zero_point must have the type of x");
  inputs[2] = tensors[2];
  inputs[1] = tensors[4];
  EXPECT_REFUSED(run_node("QLinearConv", inputs), "x_scale must be one number");
}

}  // namespace
}  // namespace stridewise::testing
