#include "ops/compose/composer.h"

#include "ops/elementwise/formulas.h"
#include "runtime/memory.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

class Composing : public ::testing::Test {
 protected:
  Composer composer() const {
    return Composer([this] { return forms; });
  }

  static void run(const Computation& plan, const std::vector<View>& inputs,
                  const MutableView& out) {
    const Buffer scratch(plan.scratch_bytes);
    plan.run({inputs, {&out, 1}, scratch.data()});
  }

  std::shared_ptr<const ConstantForms> forms = std::make_shared<ConstantForms>();
};

TEST_F(Composing, ServesAnyViews) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Dims shape = random_shape(random, 1);
    const GuardedView x = random_numbers(random, shape, random_real_type(random));
    const GuardedView out = random.output(shape, DType::float64);
    const std::vector<std::byte> before = storage_of(out);

    Composer steps = composer();
    const Placeholder reals = steps.dense(steps.add_input(TensorSpec::of(x)), DType::float64);
    steps.add_output(steps.binary(Binary::multiply, reals, steps.scalar(3, DType::float64)),
                     TensorSpec::of(out));
    run(std::move(steps).finish(), {x}, out);

    const auto tripled = [&](const Dims& at) { return 3 * number_at(x, at); };
    ASSERT_TRUE(is_same(out, tabulate(shape, DType::float64, tripled))) << describe(x);
    ASSERT_TRUE(wrote_exactly(out, out, before));
  }
}

TEST_F(Composing, NeedsNoScratchForOperandsThatSuit) {
  const TensorSpec spec = TensorSpec::dense(DType::float32, {4, 5});
  Composer steps = composer();
  steps.add_output(
      steps.unary({Unary::Kind::negate}, steps.dense(steps.add_input(spec), spec.dtype)), spec);
  EXPECT_EQ(std::move(steps).finish().scratch_bytes, 0);
}

TEST_F(Composing, ConvertsAndPacksAConstantOnceForAllShapes) {
  const Tensor b = floats({1, 2, 3, 4}, DType::float16).reshape({2, 2});
  for (const int64_t rows : {1, 9}) {
    const Tensor a = Tensor::full({rows, 2}, 1);
    const Tensor out = Tensor::empty({rows, 2});
    Composer steps = composer();
    const Placeholder left = steps.add_input(TensorSpec::of(a));
    const Placeholder right = steps.as_type(steps.add_input(TensorSpec::of(b), b), DType::float32);
    steps.add_output(steps.multiply(left, right), TensorSpec::of(out));
    run(std::move(steps).finish(), {a, b}, out);
    EXPECT_THAT(to_vector<float>(out.slice(0, {-1})), ElementsAre(4, 6));
  }
  EXPECT_EQ(forms->copies.size(), 1);
  EXPECT_EQ(forms->matrices.size(), 1);
}

}  // namespace
}  // namespace stridewise::testing
