// Forces every algorithm on every random product that it accepts.

#include <algorithm>
#include <cmath>
#include <map>

#include "core/dtype.h"
#include "core/shape.h"
#include "ops/matmul/plan.h"
#include "runtime/memory.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

struct Sizes {
  Dims of(int64_t first, int64_t second, bool is_shared = false) const {
    Dims shape = is_shared ? Dims() : batch;
    shape.push_back(first);
    shape.push_back(second);
    return shape;
  }

  Dims batch;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

// Each kind is what some algorithm is for, and crosses the edges of its blocks.
Sizes random_sizes(Random& random) {
  const auto up_to = [&](int64_t most) { return random.between(1, most); };
  switch (random.between(0, 5)) {
    case 0:
      return {{up_to(2), up_to(200)}, up_to(4), up_to(4), up_to(4)};
    case 1:
      return {{}, 1, up_to(600), up_to(200)};
    case 2:
      return {{}, up_to(2), random.pick<int64_t>({up_to(100), 16'500}), up_to(2)};
    case 3:
      return {{}, up_to(300), up_to(20), up_to(3)};
    case 4:
      return {{}, up_to(15), up_to(800), up_to(70)};
    default:
      return {up_to(3), up_to(40), random.between(0, 20), up_to(80)};
  }
}

std::vector<double> values_of(const View& view) {
  std::vector<double> values;
  for_each_index(view.shape(), [&](const Dims& at) { values.push_back(view.at(at).as<double>()); });
  return values;
}

// Row-major. `b` may be one matrix for the whole batch.
std::vector<double> sums_of(const Sizes& sizes, const std::vector<double>& a,
                            const std::vector<double>& b) {
  const auto [batch, rows, depth, columns] = sizes;
  std::vector<double> sums(element_count(batch) * rows * columns);
  for (int64_t index = 0; index < std::ssize(sums); ++index) {
    const int64_t row = index / columns;
    for (int64_t step = 0; step < depth; ++step) {
      sums[index] += a[row * depth + step] *
                     b[((row / rows * depth + step) * columns + index % columns) % b.size()];
    }
  }
  return sums;
}

Tensor tensor_of(const std::vector<double>& values, const Dims& shape) {
  Tensor tensor = Tensor::empty(shape, DType::float64);
  std::ranges::copy(values, static_cast<double*>(tensor.data()));
  return tensor;
}

struct GivenOperands {
  const View& a;
  const View& b;
  const View* c = nullptr;
  const View* residual = nullptr;
  GemmQuantization<View> quantization{};
};

class Gemm : public OnEveryIsa {
 protected:
  void check_every_algorithm(const MatMulSpecs& specs, const MatMulOptions& options,
                             const std::shared_ptr<const GemmWeights>& weights,
                             const GivenOperands& inputs, const MutableView& out,
                             const Tensor& expected, double tolerance, double scale) {
    GemmProblem problem = MatMulPlan(specs, TensorSpec::of(out), options, weights).problem();
    problem.machine.has_bfloat16_products |= claims_bfloat16_products_;
    const auto first_of = [](const View* view) {
      return static_cast<const std::byte*>(view != nullptr ? view->data() : nullptr);
    };
    const GemmOperands operands = {first_of(&inputs.a), first_of(&inputs.b),
                                   static_cast<std::byte*>(out.data()), first_of(inputs.residual),
                                   inputs.quantization};

    for (const GemmAlgorithm* algorithm : gemm_algorithms()) {
      if (!algorithm->cost(problem, weights.get())) {
        continue;
      }
      SCOPED_TRACE(algorithm->name);
      ++runs_[algorithm];

      const std::vector<std::byte> before = storage_of(out);
      const auto run_on = [&](int threads) {
        const auto plan = algorithm->plan(problem, weights.get(), threads);
        const GuardedBytes scratch(round_up(plan->scratch_bytes() + 1, cache_line_bytes), true);
        std::ranges::fill(scratch.bytes(), std::byte{0xff});
        copy_into(out, Tensor::full({}, 77, out.dtype()).broadcast_to(out.shape()));
        plan->run(operands, scratch.bytes().data());
      };
      run_on(1);
      const Tensor alone = copy(out);
      ASSERT_TRUE(is_close(alone, expected, tolerance, scale));
      run_on(3);
      ASSERT_TRUE(wrote_exactly(out, alone, before));
    }
  }

  int runs_of(const GemmAlgorithm& algorithm) { return runs_[&algorithm]; }
  void claim_bfloat16_products() { claims_bfloat16_products_ = true; }

 private:
  std::map<const GemmAlgorithm*, int> runs_;
  bool claims_bfloat16_products_ = false;
};
INSTANTIATE_ON_EVERY_ISA(Gemm);

TEST_P(Gemm, MultipliesRowsThatAreMostlyZero) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Sizes sizes = {
        {}, random.between(16, 70), random.between(32, 500), random.between(33, 150)};
    const GuardedView a = random.input(sizes.of(sizes.rows, sizes.depth), DType::float32);
    const GuardedView b = random.input(sizes.of(sizes.depth, sizes.columns), DType::float32);
    random.fill_uniform(b);
    for_each_index(a.shape(), [&](const Dims& at) { a.set(at, random.one_in(9) ? 0.75 : 0); });

    const Dims shape = sizes.of(sizes.rows, sizes.columns);
    check_every_algorithm({TensorSpec::of(a), TensorSpec::of(b)}, {}, matmul_weights(b, {}, {}, {}),
                          {a, b}, random.output(shape, DType::float32),
                          tensor_of(sums_of(sizes, values_of(a), values_of(b)), shape), 2e-6, 1);
  }
}

// Threads then share the passes of one panel.
TEST_P(Gemm, MultipliesOneDeepRowByFewColumns) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Sizes sizes = {{}, 1, random.between(200, 2000), random.between(1, 128)};
    const GuardedView a = random.input(sizes.of(1, sizes.depth), DType::float32);
    const Tensor b = Tensor::empty(sizes.of(sizes.depth, sizes.columns));
    const Tensor out = Tensor::empty(sizes.of(1, sizes.columns));
    random.fill_uniform(a);
    random.fill_uniform(b);
    check_every_algorithm({TensorSpec::of(a), TensorSpec::of(b)}, {},
                          seed % 2 == 0 ? matmul_weights(b, {}, {}, {}) : nullptr, {a, b}, out,
                          tensor_of(sums_of(sizes, values_of(a), values_of(b)), out.shape()), 2e-6,
                          std::sqrt(sizes.depth) / 3);
  }
  EXPECT_EQ(runs_of(vector_gemm), 12);
}

TEST_P(Gemm, MultipliesFloats) {
  for (int seed = 0; seed < 350; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Sizes sizes = random_sizes(random);
    sizes.depth = seed > 340 ? 0 : sizes.depth;
    const auto [batch, rows, depth, columns] = sizes;
    const DType dtype = seed >= 200 ? DType::float64
                        : random.one_in(3)
                            ? random.pick({DType::float16, DType::bfloat16, DType::float64})
                            : DType::float32;
    const bool is_constant = random.one_in(3);
    const auto uniform = [&](const Dims& shape) {
      GuardedView view = random.input(shape, dtype);
      random.fill_uniform(view);
      return view;
    };
    const GuardedView a = uniform(sizes.of(rows, depth));
    const GuardedView b = uniform(sizes.of(depth, columns, is_constant || random.one_in(4)));
    const GuardedView bias = uniform(columns);
    const GuardedView residual = uniform(sizes.of(rows, columns));

    const bool has_epilogue = random.one_in(3);
    const bool has_relu = has_epilogue && (dtype != DType::float64 || depth > 0);
    const MatMulOptions options = {.activation = has_relu ? Activation::relu() : Activation()};
    MatMulSpecs specs = {TensorSpec::of(a), TensorSpec::of(b)};
    if (has_epilogue) {
      specs.residual = TensorSpec::of(residual);
    }

    std::vector<double> sums = sums_of(sizes, values_of(a), values_of(b));
    const std::vector<double> biases = values_of(bias);
    const std::vector<double> residuals = values_of(residual);
    for (size_t index = 0; index < sums.size(); ++index) {
      sums[index] +=
          (is_constant ? biases[index % columns] : 0) + (has_epilogue ? residuals[index] : 0);
      sums[index] = has_relu ? std::max(sums[index], 0.0) : sums[index];
    }

    const double tolerance = dtype == DType::float16    ? 0x1p-10
                             : dtype == DType::bfloat16 ? 0x1p-7
                             : dtype == DType::float32  ? 2e-6
                                                        : 1e-13;
    check_every_algorithm(
        specs, options, is_constant ? matmul_weights(b, bias, {}, options) : nullptr,
        {a, b, nullptr, has_epilogue ? &residual : nullptr}, random.output(residual.shape(), dtype),
        tensor_of(sums, residual.shape()), tolerance, std::sqrt(depth) / 3);
  }
  for (const auto* algorithm :
       {&blocked_gemm, &vector_gemm, &dot_gemm, &tiny_gemm, &float64_gemm, &plain_gemm}) {
    EXPECT_GT(runs_of(*algorithm), 2) << algorithm->name;
  }
}

// Narrower instruction sets have a stand-in for `vdpbf16ps`, so all that surrounds it runs there.
// At one step of the depth, one operand has a subnormal among zeros and the other has huge numbers.
TEST_P(Gemm, KeepsTinyBFloat16Numbers) {
  if (to_string(GetParam()) == "avx512" && !active_machine().has_bfloat16_products) {
    GTEST_SKIP() << "this processor lacks vdpbf16ps";
  }
  claim_bfloat16_products();

  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Sizes sizes = {
        {}, random.between(1, 40), random.between(1, 1000), random.between(1, 150)};
    const GuardedView a = random.output({sizes.rows, sizes.depth}, DType::bfloat16);
    const GuardedView b = random.output({sizes.depth, sizes.columns}, DType::bfloat16);

    for (const GuardedView& operand : {a, b}) {
      for_each_index(operand.shape(), [&](const Dims& at) {
        operand.set(at, static_cast<double>(random.between(-255, 255)) * 0x1p-16);
      });
    }

    const int64_t step = random.between(0, sizes.depth - 1);
    MutableView small = a.permute({1, 0});
    MutableView large = b;
    if (random.one_in(2)) {
      std::swap(small, large);
    }
    const int64_t line = random.between(0, small.shape()[1] - 1);
    for (int64_t index = 0; index < small.shape()[1]; ++index) {
      small.set({step, index}, index == line ? 0x1p-127 : 0);
    }
    for (int64_t index = 0; index < large.shape()[1]; ++index) {
      large.set({step, index}, 0x1p126);
    }

    const Dims shape = {sizes.rows, sizes.columns};
    check_every_algorithm({TensorSpec::of(a), TensorSpec::of(b)}, {},
                          random.one_in(2) ? matmul_weights(b, {}, {}, {}) : nullptr, {a, b},
                          random.output(shape, DType::bfloat16),
                          tensor_of(sums_of(sizes, values_of(a), values_of(b)), shape), 0x1p-7, 0);
  }
  EXPECT_GT(runs_of(bfloat16_gemm), 20);
}

TEST_P(Gemm, MultipliesBytesExactly) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Sizes sizes = random_sizes(random);

    // Rows of whole words may be read where they lie.
    sizes.depth = round_up(sizes.depth, seed < 120 ? 1 : 4);
    const auto [batch, rows, depth, columns] = sizes;
    const auto any_type = [&] { return random.pick({DType::int8, DType::uint8}); };
    const bool is_constant = random.one_in(2);

    const GuardedView a = random.input(sizes.of(rows, depth), any_type());
    const GuardedView b = random.input(sizes.of(depth, columns, is_constant), any_type());
    const GuardedView a_zero = random.input(random.one_in(3) ? Dims{rows, 1} : Dims(), a.dtype());
    const GuardedView b_zero = random.input(random.one_in(2) ? Dims(columns) : Dims(), b.dtype());

    // Some weights lie as near their zero point as the byte kernels need.
    if (const auto reach = random.pick<int64_t>({0, 64, 64, 127}); reach > 0) {
      const int64_t middle = b.dtype() == DType::uint8 ? 128 : 0;
      for_each_index(b_zero.shape(), [&](const Dims& at) { b_zero.set(at, middle); });
      for_each_index(b.shape(),
                     [&](const Dims& at) { b.set(at, middle + random.between(-reach, reach)); });
    }
    const auto centered = [](const View& codes, const View& zero) {
      std::vector<double> values = values_of(codes);
      std::ranges::transform(values, values_of(zero.broadcast_to(codes.shape())), values.begin(),
                             std::minus());
      return values;
    };
    std::vector<double> results = sums_of(sizes, centered(a, a_zero), centered(b, b_zero));

    // These are powers of two, so that float64 finds the same ties as float32.
    const Tensor a_scale = Tensor::full({}, 0.25);
    const Tensor b_scale = Tensor::empty(columns, DType::float16);
    const Tensor y_scale = Tensor::full(1, 16);
    const GuardedView y_zero = random.input({}, any_type());
    for (int64_t column = 0; column < columns; ++column) {
      b_scale.set(column, std::exp2(-column % 4));
    }

    GemmQuantization<View> given = {&a_zero, &b_zero};
    if (random.one_in(2)) {
      given = {&a_zero, &b_zero, &a_scale, &b_scale, &y_scale, &y_zero};
      const double lowest = y_zero.dtype() == DType::int8 ? -128 : 0;
      for (int64_t index = 0; index < std::ssize(results); ++index) {
        const double steps = results[index] * b_scale.at(index % columns).as<double>() / 64;
        results[index] =
            std::clamp(std::nearbyint(steps) + y_zero.at({}).as<double>(), lowest, lowest + 255);
      }
    }

    std::map<const View*, TensorSpec> kept;
    const auto spec_of = [&](const View* view) -> const TensorSpec* {
      return view != nullptr ? &(kept[view] = TensorSpec::of(*view)) : nullptr;
    };
    const MatMulSpecs specs = {
        .a = TensorSpec::of(a),
        .b = TensorSpec::of(b),
        .quantization = {spec_of(given.a_zero_point), spec_of(given.b_zero_point),
                         spec_of(given.a_scale), spec_of(given.b_scale), spec_of(given.y_scale),
                         spec_of(given.y_zero_point)}};
    const Dims shape = matmul_shape(specs, {});
    check_every_algorithm(specs, {}, is_constant ? matmul_weights(b, {}, b_zero, {}) : nullptr,
                          {.a = a, .b = b, .quantization = given},
                          random.output(shape, matmul_dtype(specs)), tensor_of(results, shape), 0,
                          0);
  }
  EXPECT_EQ(runs_of(wide_integer_gemm), 200);
  EXPECT_GT(runs_of(byte_gemm), 5);
  EXPECT_EQ(runs_of(short_sums_gemm) > 5, to_string(GetParam()) == "avx2");
}

TEST_P(Gemm, ALongSumKeepsItsPrecision) {
  const Tensor tenths = Tensor::full(1'000'000, 0.1F);
  const Tensor ones = Tensor::full(tenths.shape(), 1);
  const Tensor out = Tensor::empty({});
  const MatMulPlan plan({TensorSpec::of(tenths), TensorSpec::of(ones)}, TensorSpec::of(out), {});
  plan.run({std::vector<View>{tenths, ones}, std::vector<MutableView>{out},
            Buffer(plan.scratch_bytes()).data()});
  EXPECT_EQ(plan.name(), "gemm/dot");
  EXPECT_NEAR(out.at({}).as<double>(), 1e5, 3);
}

}  // namespace
}  // namespace stridewise::testing
