#include <cmath>

#include "core/dtype.h"
#include "ops/matmul/plan.h"
#include "runtime/memory.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

MatMulSpecs specs_of(const View& a, const View& b, const View* c) {
  return {TensorSpec::of(a), TensorSpec::of(b),
          c != nullptr ? std::optional(TensorSpec::of(*c)) : std::nullopt};
}

void multiply_into(const MutableView& out, const View& a, const View& b, const View* c,
                   const MatMulOptions& options, bool packs_once) {
  const MatMulSpecs specs = specs_of(a, b, c);
  std::shared_ptr<const GemmWeights> weights;
  if (packs_once && suits_packing(specs.b)) {
    weights = matmul_weights(b, c != nullptr ? std::optional(*c) : std::nullopt, {}, options);
  }
  const MatMulPlan plan(specs, TensorSpec::of(out), options, weights);
  std::vector<View> inputs = {a, b};
  if (c != nullptr) {
    inputs.push_back(*c);
  }
  plan.run({inputs, std::vector<MutableView>{out}, Buffer(plan.scratch_bytes()).data()});
}

std::string product(const View& a, const View& b, const View* c = nullptr,
                    const MatMulOptions& options = {}) {
  const Tensor out = Tensor::empty(matmul_shape(specs_of(a, b, c), options), a.dtype());
  multiply_into(out, a, b, c, options, true);
  return to_string(out);
}

Dims followed_by(Dims dims, int64_t row, int64_t column, bool swapped = false) {
  dims.push_back(swapped ? column : row);
  dims.push_back(swapped ? row : column);
  return dims;
}

// Small whole numbers, so that every type holds the exact answer.
GuardedView whole_numbers(Random& random, const Dims& shape, DType dtype) {
  GuardedView view = random.input(shape, dtype);
  for_each_index(shape, [&](const Dims& index) { view.set(index, random.between(-2, 2)); });
  return view;
}

class MatMul : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(MatMul);

TEST_P(MatMul, MultipliesRandomViews) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const DType dtype = random.pick({DType::float32, DType::float32, DType::float16,
                                     DType::bfloat16, DType::float64, DType::int32, DType::int64});
    const MatMulOptions options = {random.one_in(2), random.one_in(2), random.pick({1., 1., -2.}),
                                   random.pick({1., 1., 0., 3.})};
    const int64_t rows = random.between(1, 8);
    const int64_t depth = random.between(0, 9);
    const int64_t columns = random.between(1, 20);

    Dims batch;
    Dims a_batch;
    Dims b_batch;
    const bool b_is_shared = random.one_in(2);
    for (int64_t axis = random.between(0, 2); axis > 0; --axis) {
      a_batch.push_back(random.between(1, 3));
      if (!b_is_shared) {
        b_batch.push_back(a_batch.back() == 1 ? 2 : random.pick({int64_t{1}, a_batch.back()}));
      }
      batch.push_back(std::max<int64_t>(a_batch.back(), b_is_shared ? 1 : b_batch.back()));
    }

    const Dims shape = followed_by(batch, rows, columns);
    const GuardedView a =
        whole_numbers(random, followed_by(a_batch, rows, depth, options.transpose_a), dtype);
    const GuardedView b =
        whole_numbers(random, followed_by(b_batch, depth, columns, options.transpose_b), dtype);
    const GuardedView c =
        whole_numbers(random, random.pick<Dims>({{}, columns, {rows, 1}, {rows, columns}}), dtype);
    const View* addend = random.one_in(3) ? nullptr : &c;
    ASSERT_EQ(matmul_shape(specs_of(a, b, addend), options), shape);

    const View left = a.broadcast_to(followed_by(batch, rows, depth, options.transpose_a));
    const View right = b.broadcast_to(followed_by(batch, depth, columns, options.transpose_b));
    const Tensor expected = Tensor::empty(shape, DType::float64);
    for_each_index(shape, [&](const Dims& index) {
      const Dims matrix(index.begin(), index.end() - 2);
      const int64_t row = index[batch.size()];
      double sum = 0;
      for (int64_t step = 0; step < depth; ++step) {
        sum += left.at(followed_by(matrix, row, step, options.transpose_a)).as<double>() *
               right.at(followed_by(matrix, step, index.back(), options.transpose_b)).as<double>();
      }
      const double added = addend != nullptr ? c.broadcast_to(shape).at(index).as<double>() : 0;
      expected.set(index, options.alpha * sum + options.beta * added);
    });

    const GuardedView out = random.output(shape, dtype);
    multiply_into(out, a, b, addend, options, random.one_in(2));
    ASSERT_TRUE(is_close(out, expected, 0));
  }
}

// relu(x @ b + bias + residual) for one row, with the weights packed once.
Tensor classify(const View& x, const Tensor& b, const Tensor& bias, const View& residual) {
  const MatMulOptions options = {.activation = Activation::relu()};
  MatMulSpecs specs = specs_of(x, b, &bias);
  specs.residual = TensorSpec::of(residual);

  Tensor out = Tensor::empty(matmul_shape(specs, options));
  const MatMulPlan plan(specs, TensorSpec::of(out), options, matmul_weights(b, bias, {}, options));
  EXPECT_EQ(plan.name(), "vector");
  plan.run({std::vector<View>{x, b, bias, residual}, std::vector<MutableView>{out}, nullptr});
  return out;
}

TEST_P(MatMul, MultipliesASparseRowAlikeOnAnyThreads) {
  Random random(1);
  for (const auto& [depth, columns] : {std::pair{1, 2}, {23, 4500}, {1300, 131}}) {
    const GuardedView x = random.input(depth, DType::float32);
    const Tensor b = Tensor::empty({depth, columns});
    const Tensor bias = Tensor::empty(columns);
    const Tensor residual = Tensor::empty(columns);
    for (const MutableView& data : std::initializer_list<MutableView>{x, b, bias, residual}) {
      random.fill_uniform(data);
    }
    for (int step = 0; step < depth / 2; ++step) {
      x.set(random.between(0, depth - 1), 0);
    }

    const Tensor expected = Tensor::empty(columns, DType::float64);
    for (int column = 0; column < columns; ++column) {
      double sum = bias.at(column).as<double>() + residual.at(column).as<double>();
      for (int step = 0; step < depth; ++step) {
        sum += x.at(step).as<double>() * b.at({step, column}).as<double>();
      }
      expected.set(column, std::max(sum, 0.0));
    }

    set_num_threads(1);
    const Tensor alone = classify(x, b, bias, residual);
    EXPECT_TRUE(is_close(alone, expected, 1e-6));
    set_num_threads(3);
    EXPECT_EQ(storage_of(classify(x, b, bias, residual)), storage_of(alone));
  }
}

TEST(MatrixProduct, AZeroStillMeetsAnInfiniteWeight) {
  const Tensor b = Tensor::of<float>({INFINITY, 1, 2, 3}).reshape({2, 2});
  EXPECT_THAT(product(Tensor::of<float>({0, 1}), b), ::testing::EndsWith("nan, 3]"));
}

TEST(MatrixProduct, AVectorLosesItsAxis) {
  const Tensor vector = Tensor::of<float>({1, 10});
  const Tensor stack = Tensor::of<float>({1, 2, 3, 4, 5, 6, 7, 8}).reshape({2, 2, 2});
  EXPECT_EQ(product(vector, vector), "101");
  EXPECT_EQ(product(vector, stack), "[[31, 42], [75, 86]]");
  EXPECT_EQ(product(stack, vector), "[[21, 43], [65, 87]]");
}

TEST(MatrixProduct, IntegersAreExactAndWrapRound) {
  EXPECT_EQ(product(Tensor::of({(int64_t{1} << 60) + 1}), Tensor::of({int64_t{-3}})),
            "-3458764513820540931");
  EXPECT_EQ(product(Tensor::of({INT32_MAX}), Tensor::of({2})), "-2");
}

TEST(MatrixProduct, ABetaOfZeroIgnoresC) {
  const Tensor two = Tensor::full({1, 1}, 2);
  const Tensor nan = Tensor::full(1, NAN);
  EXPECT_EQ(product(two, two, &nan, {.beta = 0}), "[[4]]");
}

TEST(MatrixProduct, RefusesBadArguments) {
  const Tensor square = Tensor::full({2, 2}, 1);
  const Tensor three = Tensor::full(3, 1);
  const Tensor stack = Tensor::full({2, 2, 2}, 1);
  const Tensor whole = Tensor::of({1, 2});
  EXPECT_REFUSED(product(square, three), "2 columns");
  EXPECT_REFUSED(product(square, whole), "one type");
  EXPECT_REFUSED(product(square, Tensor::full({}, 1)), "an axis");
  EXPECT_REFUSED(product(square, square, &stack), "does not broadcast");
  EXPECT_REFUSED(product(whole, whole, nullptr, {.alpha = 0.5}), "alpha");
}

}  // namespace
}  // namespace stridewise::testing
