#include "support/checks.h"
#include "support/graph.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

Tensor integers(std::initializer_list<int64_t> values) {
  return Tensor::of<int64_t>(values);
}

TEST(PadOperator, TakesEveryMode) {
  const auto padded = [](const std::string& mode) {
    const Tensor x = Tensor::of<float>({1, 2, 3});
    return to_vector<float>(run_node("Pad", {x, integers({2, 1})}, {{"mode", mode}})[0]);
  };
  EXPECT_THAT(padded("constant"), ElementsAre(0, 0, 1, 2, 3, 0));
  EXPECT_THAT(padded("reflect"), ElementsAre(3, 2, 1, 2, 3, 2));
  EXPECT_THAT(padded("edge"), ElementsAre(1, 1, 1, 2, 3, 3));
  EXPECT_THAT(padded("wrap"), ElementsAre(2, 3, 1, 2, 3, 1));
  EXPECT_REFUSED(padded("mirror"), "'mirror'");
}

TEST(PadOperator, PadsOnlyTheListedAxes) {
  const Tensor x = Tensor::of<float>({1, 2, 3, 4}).reshape({2, 2});
  const Tensor y =
      run_node("Pad", {x, integers({1, -1}), Tensor::of<float>({9}), Tensor::of<int32_t>({-1})})[0];
  EXPECT_EQ(to_string(y), "[[9, 1], [9, 3]]");
}

TEST(PadOperator, KeepsTheBitsOfDataAndFill) {
  const int64_t large = (int64_t{1} << 60) + 3;
  EXPECT_THAT(
      to_vector<int64_t>(run_node("Pad", {integers({5}), integers({0, 1}), integers({large})})[0]),
      ElementsAre(5, large));

  const std::byte codes[] = {std::byte{0x21}, std::byte{0x83}};
  const View nibbles(codes, DType::float4_e2m1, 3);
  const View negative_zero(codes, DType::float4_e2m1, {}, std::nullopt, 3);
  EXPECT_THAT(storage_of(run_node("Pad", {nibbles, integers({1, 1}), negative_zero})[0]),
              ElementsAre(std::byte{0x18}, std::byte{0x32}, std::byte{0x08}));

  const View exponents(codes, DType::float8_e8m0, 2);
  EXPECT_THAT(storage_of(run_node("Pad", {exponents, integers({1, 0})})[0]),
              ElementsAre(std::byte{0}, codes[0], codes[1]));
}

TEST(PadOperator, RefusesBadArguments) {
  const Tensor x = Tensor::of<float>({1, 2});
  EXPECT_REFUSED(run_node("Pad", {x}), "node 'n0' (Pad): input 1 is missing");
  EXPECT_REFUSED(run_node("Pad", {x, integers({1})}), "pads must have 2 entries");
  EXPECT_REFUSED(run_node("Pad", {x, x}), "must hold integers");
  EXPECT_REFUSED(run_node("Pad", {x, integers({1, 1}), x}), "constant_value must be one element");
  EXPECT_REFUSED(run_node("Pad", {x, integers({1, 1, 1, 1}), std::nullopt, integers({0, -1})}),
                 "axis 0 twice");
  EXPECT_REFUSED(run_node("Pad", {x, integers({1, 1})}, {}, 2), "no such output");
}

}  // namespace
}  // namespace stridewise::testing
