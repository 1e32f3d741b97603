#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/formulas.h"

namespace stridewise::testing {
namespace {

using Elementwise = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Elementwise);

TEST_P(Elementwise, ArithmeticBroadcastsBetweenAnyViews) {
  const std::pair<Binary, double (*)(double, double)> operations[] = {
      {Binary::add, [](double x, double y) { return x + y; }},
      {Binary::subtract, [](double x, double y) { return x - y; }},
      {Binary::multiply, [](double x, double y) { return x * y; }},
      {Binary::divide, [](double x, double y) { return x / y; }},
      {Binary::minimum, [](double x, double y) { return std::min(x, y); }},
      {Binary::maximum, [](double x, double y) { return std::max(x, y); }},
      {Binary::prelu, [](double x, double y) { return x < 0 ? x * y : x; }},
      {Binary::less, [](double x, double y) { return x < y ? 1.0 : 0.0; }},
  };

  Random random(3);
  for (int trial = 0; trial < 400; ++trial) {
    const auto& operation = operations[trial % std::size(operations)];
    const Dims shape = random_shape(random, 0, 5);
    const DType dtype = random_real_type(random);
    const GuardedView x = random_numbers(random, broadcastable_to(random, shape), dtype);
    const GuardedView y = random_numbers(random, broadcastable_to(random, shape), dtype);
    const GuardedView out = random.output(shape, binary_dtype(operation.first, dtype));
    const std::vector<std::byte> before = storage_of(out);

    plan_binary(operation.first, TensorSpec::of(x), TensorSpec::of(y), TensorSpec::of(out))
        .run({x, y}, out);
    const Tensor expected = tabulate(shape, out.dtype(), [&](const Dims& at) {
      return operation.second(number_at(x, at), number_at(y, at));
    });
    ASSERT_TRUE(wrote_exactly(out, expected, before)) << describe(x) << ", " << describe(y);
  }
}

TEST_P(Elementwise, ThreadsShareALargeTensor) {
  set_num_threads(3);
  Random random(4);
  const Tensor bias = floats({1, 2, 3, 4, 5}).reshape({5, 1, 1});
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    const Tensor x = Tensor::empty({2, 5, 201, 157}, DType::float32, layout);
    random.fill_uniform(x);
    const auto sum = [&](const Dims& at) { return number_at(x, at) + number_at(bias, at); };
    EXPECT_TRUE(is_same(result_of("Add", {bias, x}), tabulate(x.shape(), x.dtype(), sum)));
  }
}

Wide wide(const Scalar& value) {
  const bool is_signed = number_kind(value.dtype()) == NumberKind::signed_integer;
  return is_signed ? Wide{value.as<int64_t>()} : Wide{value.as<uint64_t>()};
}

TEST(IntegerArithmetic, IsExactAndWrapsAround) {
  const std::pair<std::string, Wide (*)(Wide, Wide)> operations[] = {
      {"Add", [](Wide x, Wide y) { return x + y; }},
      {"Sub", [](Wide x, Wide y) { return x - y; }},
      {"Mul", [](Wide x, Wide y) { return x * static_cast<int64_t>(y); }},
      {"Div", [](Wide x, Wide y) { return y == 0 ? 0 : x / y; }},
      {"Mod", [](Wide x, Wide y) { return y == 0 ? 0 : (x % y + y) % y; }},
      {"Min", [](Wide x, Wide y) { return std::min(x, y); }},
      {"Max", [](Wide x, Wide y) { return std::max(x, y); }},
      {"Equal", [](Wide x, Wide y) { return Wide{x == y}; }},
      {"Less", [](Wide x, Wide y) { return Wide{x < y}; }},
      {"LessOrEqual", [](Wide x, Wide y) { return Wide{x <= y}; }},
      {"Greater", [](Wide x, Wide y) { return Wide{x > y}; }},
      {"GreaterOrEqual", [](Wide x, Wide y) { return Wide{x >= y}; }},
  };

  Random random(5);
  using enum DType;
  for (const DType dtype : {int8, uint8, int16, uint16, int32, uint32, int64, uint64}) {
    const uint64_t ones = UINT64_MAX >> (64 - element_bits(dtype));
    const uint64_t edges[] = {0, 1, 7, ones, ones - 1, ones / 2, ones / 2 + 1, ones / 2 - 1};
    const Tensor y = tabulate(20, dtype, [&](const Dims& at) {
      return at[0] < 8 ? Scalar::from_code(dtype, edges[at[0]]) : random.element(dtype);
    });
    const Tensor x = y.reshape({20, 1});

    for (const auto& operation : operations) {
      const Tensor actual = result_of(operation.first, {x, y});
      const DType result = &operation < operations + 7 ? dtype : boolean;
      const Tensor expected = tabulate({20, 20}, result, [&](const Dims& at) {
        const Wide exact = operation.second(wide(element_at(x, at)), wide(element_at(y, at)));
        return Scalar::from_code(result, static_cast<uint64_t>(exact) & ones);
      });
      EXPECT_TRUE(is_same(actual, expected)) << operation.first << " of " << to_string(dtype);
    }
  }
}

TEST(IntegerArithmetic, TakesSignsAndPowers) {
  const Tensor x = integers({INT64_MIN, -INT64_MAX, 0, 5});
  EXPECT_TRUE(is_same(result_of("Abs", {x}), integers({INT64_MIN, INT64_MAX, 0, 5})));
  EXPECT_TRUE(is_same(result_of("Neg", {x}), integers({INT64_MIN, INT64_MAX, 0, -5})));
  EXPECT_TRUE(is_same(result_of("Sign", {x}), integers({-1, -1, 0, 1})));
  EXPECT_TRUE(is_same(result_of("Relu", {x}), integers({0, 0, 0, 5})));
  EXPECT_TRUE(is_same(result_of("Mod", {x, integers({-1, 10, 0, -3})}, {{"fmod", int64_t{1}}}),
                      integers({0, -7, 0, 2})));

  EXPECT_TRUE(is_same(
      result_of("Pow", {integers({3, -1, 2, 0, 0}), integers({39, -3, -1, 0, -2}, DType::int8)}),
      integers({4'052'555'153'018'976'267, -1, 0, 1, 0})));
  EXPECT_TRUE(is_same(result_of("Pow", {integers({10}), floats({0.5f})}), integers({3})));
}

TEST_P(Elementwise, SpecialValuesFollowTheSpecification) {
  const Tensor x = floats({not_a_number, 1, -infinity, infinity});
  const Tensor y = floats({1, not_a_number, 2, 2});
  const auto flags = [](auto... bits) { return integers({bits...}, DType::boolean); };
  EXPECT_TRUE(
      is_same(result_of("Min", {x, y}), floats({not_a_number, not_a_number, -infinity, 2})));
  EXPECT_TRUE(is_same(result_of("Max", {x, y}), floats({not_a_number, not_a_number, 2, infinity})));
  EXPECT_TRUE(is_same(result_of("Equal", {x, x}), flags(0, 1, 1, 1)));
  EXPECT_TRUE(is_same(result_of("IsNaN", {x}), flags(1, 0, 0, 0)));
  EXPECT_TRUE(is_same(result_of("IsInf", {x}), flags(0, 0, 1, 1)));
  EXPECT_TRUE(
      is_same(result_of("IsInf", {x}, {{"detect_negative", int64_t{0}}}), flags(0, 0, 0, 1)));

  EXPECT_TRUE(is_same(result_of("Mod", {floats({-5, 6, -1, 1}), floats({3, -3, infinity, 0})}),
                      floats({1, -0.0f, infinity, not_a_number})));
  EXPECT_TRUE(is_same(result_of("Pow", {floats({-3, 4}), floats({2})}), floats({9, 16})));
  EXPECT_TRUE(is_same(result_of("Pow", {floats({-3, 4}), floats({2, -0.5f})}), floats({9, 0.5f})));
  EXPECT_TRUE(is_same(result_of("Pow", {floats({-2}), integers({3})}), floats({-8})));
}

TEST_P(Elementwise, ClipTakesEitherBoundOrBoth) {
  const Tensor x = floats({-3, 0.5f, 9, not_a_number});
  const Tensor zero = floats({0});
  const Tensor six = floats({6});
  EXPECT_TRUE(is_same(result_of("Clip", {x, zero, six}), floats({0, 0.5f, 6, not_a_number})));
  EXPECT_TRUE(is_same(result_of("Clip", {x, six, zero}), floats({0, 0, 0, not_a_number})));
  EXPECT_TRUE(is_same(result_of("Clip", {x, zero}), floats({0, 0.5f, 9, not_a_number})));
  EXPECT_TRUE(is_same(result_of("Clip", {x, {}, six}), floats({-3, 0.5f, 6, not_a_number})));
  EXPECT_TRUE(is_same(result_of("Clip", {x}), x));

  const Tensor nan = floats({not_a_number});
  EXPECT_TRUE(is_same(result_of("Clip", {x, nan, nan}), x));
  EXPECT_TRUE(is_same(result_of("Clip", {x, nan}), x));
  EXPECT_TRUE(is_same(result_of("Clip", {x, {}, nan}), x));

  EXPECT_TRUE(is_same(
      result_of("Clip", {integers({INT64_MAX, -1}), integers({0}), integers({INT64_MAX - 1})}),
      integers({INT64_MAX - 1, 0})));
}

TEST(Logic, CombinesAndSelects) {
  const auto flags = [](auto... bits) { return integers({bits...}, DType::boolean); };
  const Tensor x = flags(0, 0, 1, 1);
  const Tensor y = flags(0, 1, 0, 1);
  EXPECT_TRUE(is_same(result_of("And", {x, y}), flags(0, 0, 0, 1)));
  EXPECT_TRUE(is_same(result_of("Or", {x, y}), flags(0, 1, 1, 1)));
  EXPECT_TRUE(is_same(result_of("Xor", {x, y}), flags(0, 1, 1, 0)));
  EXPECT_TRUE(is_same(result_of("Not", {x}), flags(1, 1, 0, 0)));
  EXPECT_TRUE(is_same(result_of("Where", {y, integers({INT64_MAX - 1}), integers({1, 2, 3, 4})}),
                      integers({1, INT64_MAX - 1, 3, INT64_MAX - 1})));
  EXPECT_TRUE(is_same(result_of("Where", {x, floats({1, 2, 3, 4}), floats({not_a_number})}),
                      floats({not_a_number, not_a_number, 3, 4})));
}

TEST(Logic, TakesAnyByteButZeroAsTrue) {
  const Tensor bytes = integers({0, 1, 2, 255, 0, 2, 4, 0}, DType::uint8);
  const View x(bytes.storage(), DType::boolean, 4);
  const View y(bytes.storage().subspan(4), DType::boolean, 4);
  const auto stored = [](const Tensor& flags) {
    return to_vector<uint8_t>(View(flags.storage(), DType::uint8, 4));
  };
  using Bytes = std::vector<uint8_t>;
  const auto combined = [&](Binary function) {
    const Tensor out = Tensor::empty(4, DType::boolean);
    plan_binary(function, TensorSpec::of(x), TensorSpec::of(y), TensorSpec::of(out))
        .run({x, y}, out);
    return stored(out);
  };
  EXPECT_EQ(combined(Binary::logical_and), (Bytes{0, 1, 1, 0}));
  EXPECT_EQ(combined(Binary::logical_xor), (Bytes{0, 0, 0, 1}));
  EXPECT_EQ(to_vector<float>(convert(x, DType::float32)), (std::vector<float>{0, 1, 1, 1}));
}

TEST(Chains, BroadcastAnyNumberOfInputs) {
  const Tensor row = floats({1, 8});
  const Tensor column = floats({3, 6}).reshape({2, 1});
  const Tensor one = floats({2});
  EXPECT_EQ(to_string(result_of("Sum", {one, row, column})), "[[6, 13], [9, 16]]");
  EXPECT_EQ(to_string(result_of("Max", {one, row, column})), "[[3, 8], [6, 8]]");
  EXPECT_EQ(to_string(result_of("Mean", {one, row, column, one})), "[[2, 3.75], [2.75, 4.5]]");
  EXPECT_EQ(to_string(result_of("Mean", {one, row})), "[1.5, 5]");
  EXPECT_EQ(to_string(result_of("Min", {row})), "[1, 8]");
  EXPECT_EQ(result_of("Sum", {column, Tensor::empty({0, 1, 3})}).shape(), (Dims{0, 2, 3}));
}

TEST(ElementwiseErrors, NameTheirCause) {
  const Tensor x = floats({1, 2, 3});
  const Tensor whole = integers({1});
  EXPECT_REFUSED(result_of("Add", {x, floats({1, 2})}), "[3] and [2]");
  EXPECT_REFUSED(result_of("Add", {x, whole}), "float32 and int64");
  EXPECT_REFUSED(result_of("Add", {x}), "input 1 is missing");
  EXPECT_REFUSED(result_of("Exp", {whole}), "floating-point elements, got int64");
  EXPECT_REFUSED(result_of("And", {x, x}), "bool elements, got float32");
  EXPECT_REFUSED(result_of("Neg", {integers({1}, DType::boolean)}), "numeric elements, got bool");
  EXPECT_REFUSED(result_of("Where", {x, x, x}), "condition must be bool");
  EXPECT_REFUSED(result_of("Clip", {x, x}), "one element");
  EXPECT_REFUSED(result_of("PRelu", {floats({1}), x}), "[3] does not broadcast to [1]");
  EXPECT_REFUSED(result_of("Gelu", {x}, {{"approximate", "fast"}}), "none, tanh");
  EXPECT_REFUSED(result_of("Mod", {x, x}, {{"fmod", int64_t{2}}}), "fmod");
}

TEST(MixedTypes, MeetInOneThatHoldsBoth) {
  using enum DType;
  const DType cases[][3] = {{int8, int32, int32},         {uint8, int8, int64},
                            {boolean, uint16, uint16},    {int64, float16, float16},
                            {float16, bfloat16, float32}, {float32, float64, float64}};
  for (const auto& [first, second, common] : cases) {
    EXPECT_EQ(promoted_type(first, second), common);
    EXPECT_EQ(promoted_type(second, first), common);
  }
}

TEST(MixedTypes, AreConvertedAsTheyAreRead) {
  const Tensor x = integers({1, -3}, DType::int8);
  const Tensor y = floats({0.5f, 2}, DType::float16);
  const Tensor factor = floats({4}, DType::float64);
  const Tensor out = Tensor::empty(2);
  const auto spec = TensorSpec::of;

  plan_mixed(Binary::divide, DType::float16, spec(x), spec(y), spec(out)).run({x, y}, out);
  EXPECT_EQ(to_string(out), "[2, -1.5]");

  plan_scaled(Binary::subtract, DType::float32, spec(x), spec(factor), spec(y), spec(out))
      .run({x, factor, y}, out);
  EXPECT_EQ(to_string(out), "[-1, -11]");
}

}  // namespace
}  // namespace stridewise::testing
