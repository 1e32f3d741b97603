#include <numbers>

#include "kernels/map/activation.h"
#include "ops/elementwise/formulas.h"
#include "ops/elementwise/unary.h"

namespace stridewise::testing {
namespace {

using Functions = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Functions);

using Real = long double;

Real sigmoid(Real x) {
  return 1 / (1 + std::exp(-x));
}

Real softplus(Real x) {
  return x > 100 ? x : std::log1p(std::exp(x));
}

struct Function {
  std::string type;
  Real (*formula)(Real x);
  double epsilons = 4;  // The relative error allowed.
  AttributeList attributes = {};
};

std::vector<Function> functions() {
  return {
      {"Abs", [](Real x) { return std::abs(x); }, 0},
      {"Neg", [](Real x) { return -x; }, 0},
      {"Sign", [](Real x) { return x == 0 || std::isnan(x) ? x : std::copysign(1.0L, x); }, 0},
      {"Floor", [](Real x) { return std::floor(x); }, 0},
      {"Ceil", [](Real x) { return std::ceil(x); }, 0},
      {"Round", [](Real x) { return std::rint(x); }, 0},
      {"Relu", [](Real x) { return x < 0 ? 0 : x; }, 0},
      {"ThresholdedRelu", [](Real x) { return x > 2 ? x : 0; }, 0, {{"alpha", 2.0f}}},
      {"LeakyRelu", [](Real x) { return x < 0 ? x * 0.01f : x; }, 1},
      {"Sqrt", [](Real x) { return std::sqrt(x); }, 1},
      {"Reciprocal", [](Real x) { return 1 / x; }, 1},
      {"Log", [](Real x) { return std::log(x); }, 1},
      {"Sin", [](Real x) { return std::sin(x); }, 1},
      {"Cos", [](Real x) { return std::cos(x); }, 1},
      {"Tan", [](Real x) { return std::tan(x); }, 2},
      {"Asin", [](Real x) { return std::asin(x); }, 2},
      {"Acos", [](Real x) { return std::acos(x); }, 2},
      {"Atan", [](Real x) { return std::atan(x); }, 2},
      {"Sinh", [](Real x) { return std::sinh(x); }},
      {"Cosh", [](Real x) { return std::cosh(x); }},
      {"Asinh", [](Real x) { return std::asinh(x); }},
      {"Acosh", [](Real x) { return std::acosh(x); }},
      {"Atanh", [](Real x) { return std::atanh(x); }},
      {"Log1p", [](Real x) { return std::log1p(x); }},
      {"Expm1", [](Real x) { return std::expm1(x); }},
      {"Shrink", [](Real x) { return std::abs(x) > 0.5 ? x : 0; }, 0},
      {"Exp", [](Real x) { return std::exp(x); }, 2},
      {"Erf", [](Real x) { return std::erf(x); }, 2},
      {"Tanh", [](Real x) { return std::tanh(x); }},
      {"Sigmoid", sigmoid},
      {"Softplus", softplus},
      {"Softsign", [](Real x) { return x / (1 + std::abs(x)); }},
      {"Mish", [](Real x) { return x * std::tanh(softplus(x)); }},
      {"Swish", [](Real x) { return x * sigmoid(2 * x); }, 4, {{"alpha", 2.0f}}},
      {"Elu", [](Real x) { return x < 0 ? 3 * std::expm1(x) : x; }, 4, {{"alpha", 3.0f}}},
      {"Celu", [](Real x) { return x < 0 ? 2 * std::expm1(x / 2) : x; }, 4, {{"alpha", 2.0f}}},
      {"Selu", [](Real x) { return 1.05070102f * (x < 0 ? 1.67326319f * std::expm1(x) : x); }},
      {"Gelu", [](Real x) { return x * (std::erfc(-x / std::sqrt(2.0L)) / 2); }, 6},
  };
}

// Numbers of every size, many of moderate size, and the special ones.
Tensor sweep() {
  const float special[] = {0, -0.0f, 0.5f, -2.5f, 88.7f, 88.8f, -104, infinity, -infinity};
  return tabulate(6000, DType::float32, [&](const Dims& at) {
    if (at[0] < std::ssize(special)) {
      return Scalar(special[at[0]]);
    }
    return at[0] % 2 == 0 ? Scalar::from_code(DType::float32, at[0] * 715'827)
                          : Scalar(static_cast<double>(at[0] - 3000) / 199);
  });
}

TEST_P(Functions, AreWithinAFewUlpEverywhere) {
  const Tensor x = sweep();
  for (const Function& function : functions()) {
    const Tensor y = result_of(function.type, {x}, function.attributes);
    for (int64_t index = 0; index < x.size(); ++index) {
      const Real wanted = function.formula(number_at(x, index));
      const double actual = number_at(y, index);
      const Real allowed = function.epsilons * 0x1p-23 * std::max(std::abs(wanted), 1e-35L);
      ASSERT_TRUE(std::isnan(wanted) ? std::isnan(actual)
                                     : actual == static_cast<float>(wanted) ||
                                           std::abs(actual - wanted) <= allowed)
          << function.type << "(" << number_at(x, index) << ") gave " << actual;
    }
  }
}

TEST_P(Functions, SigmoidFadesThroughTheSubnormalNumbersToZero) {
  const Tensor x =
      tabulate(4000, DType::float32, [](const Dims& at) { return -80 - at[0] / 99.0; });
  const Tensor y = result_of("Sigmoid", {x});
  for (int64_t index = 0; index < x.size(); ++index) {
    const auto wanted = static_cast<double>(sigmoid(number_at(x, index)));
    ASSERT_NEAR(number_at(y, index), wanted, std::max(wanted * 4 * 0x1p-23, 0x1p-149));
  }
  EXPECT_EQ(number_at(result_of("Swish", {floats({-3e38f})}), 0), 0);
}

TEST_P(Functions, TakeAnyRealTypeAndView) {
  // These cancel somewhere, so only their norm is held to the tolerance.
  std::vector<Function> all = functions();
  all.push_back({"HardSigmoid", [](Real x) { return std::clamp(0.2f * x + 0.5L, 0.0L, 1.0L); }});
  all.push_back({"HardSwish", [](Real x) { return x * std::clamp(x / 6 + 0.5L, 0.0L, 1.0L); }});
  all.push_back({"Gelu",
                 [](Real x) {
                   const Real slope = std::sqrt(2 / std::numbers::pi_v<Real>);
                   return x / 2 * (1 + std::tanh(slope * (x + 0.044715L * x * x * x)));
                 },
                 0,
                 {{"approximate", "tanh"}}});

  Random random(1);
  for (const Function& function : all) {
    for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
      const GuardedView x = random.input(random_shape(random, 1), dtype);
      for_each_index(x.shape(),
                     [&](const Dims& at) { x.set(at, random.between(-500, 500) / 64.0); });
      const Tensor expected = tabulate(x.shape(), DType::float64, [&](const Dims& at) {
        return static_cast<double>(function.formula(number_at(x, at)));
      });
      const Tensor y = result_of(function.type, {x}, function.attributes);
      EXPECT_EQ(y.dtype(), dtype);
      EXPECT_TRUE(is_close(y, expected, tolerance_for(dtype), 0.01)) << function.type;
    }
  }
}

TEST_P(Functions, AnActivationGivesTheSameBitsAnywhereInARow) {
  const auto apply = kernels::table<kernels::ActivationKernels>().apply;
  Random random(2);
  for (int kind = 0; kind <= static_cast<int>(Activation::Kind::gelu); ++kind) {
    const Activation activation = {static_cast<Activation::Kind>(kind), 0.25f, 0.5f};
    for (int64_t count = 1; count < 40; ++count) {
      const GuardedBytes memory(count * 4, true);
      const MutableView row(memory.bytes(), DType::float32, count);
      random.fill_uniform(row);
      row.set(count / 2, not_a_number);

      const Tensor one_by_one = tabulate(count, DType::float32, [&](const Dims& at) {
        auto value = row.at(at).as<float>();
        apply(activation, &value, &value, 1);
        return value;
      });
      apply(activation, static_cast<float*>(row.data()), static_cast<float*>(row.data()), count);
      EXPECT_TRUE(is_same(row, one_by_one));
      EXPECT_TRUE(std::isnan(number_at(row, count / 2)));
    }
  }
}

TEST(InverseTrigonometry, GivesKnownAngles) {
  const Tensor x = floats({-1, 0, 1}, DType::float64);
  const Tensor out = Tensor::empty(3, DType::float64);
  constexpr double pi = std::numbers::pi;

  Unary{Unary::Kind::acos}.plan(TensorSpec::of(x), TensorSpec::of(out)).run({x}, out);
  EXPECT_TRUE(is_close(out, Tensor::of({pi, pi / 2, 0.0}), 1e-15));
  Unary{Unary::Kind::atan}.plan(TensorSpec::of(x), TensorSpec::of(out)).run({x}, out);
  EXPECT_TRUE(is_close(out, Tensor::of({-pi / 4, 0.0, pi / 4}), 1e-15));
}

}  // namespace
}  // namespace stridewise::testing
