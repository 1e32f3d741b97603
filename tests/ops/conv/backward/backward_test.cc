// The gradients of convolution against the reference, on random views.

#include <cmath>
#include <map>

#include "core/shape.h"
#include "ops/conv/backward/problem.h"
#include "ops/conv/cases.h"
#include "ops/conv/reference.h"
#include "support/checks.h"

namespace stridewise::testing {
namespace {

class ConvBackward : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(ConvBackward);

DType random_gradient_type(Random& random) {
  return random.one_in(2) ? DType::float32
                          : random.pick({DType::float16, DType::bfloat16, DType::float64});
}

GuardedView uniform_view(Random& random, const Dims& shape, DType dtype) {
  GuardedView view = random.input(shape, dtype);
  random.fill_uniform(view);
  return view;
}

struct BackwardCase : ConvCase {
  BackwardCase(Random& random, const Limits& limits, DType dtype)
      : ConvCase(random_conv_case(random, limits, dtype, dtype)),
        geometry(x.shape(), w.shape(), options),
        dy(uniform_view(random, geometry.output_shape(), dtype)),
        expected(reference_conv_backward(dy, x, w, options)) {}

  ConvGeometry geometry;
  GuardedView dy;
  ConvGradients expected;
};

double dot_product(const View& first, const View& second) {
  double sum = 0;
  for_each_index(first.shape(), [&](const Dims& index) {
    sum += first.at(index).as<double>() * second.at(index).as<double>();
  });
  return sum;
}

TEST_P(ConvBackward, GivesTheThreeGradientsOfASmallLayer) {
  const auto [dx, dw, db] = conv_backward(row({1, 10, 100}), row({1, 2, 3}), row({2, 5}),
                                          {.pads = {{1, 0}}, .pad_mode = PadMode::reflect});
  EXPECT_EQ(to_string(*dx), "[[[25, 252, 500]]]");
  EXPECT_EQ(to_string(*dw), "[[[212, 321]]]");
  EXPECT_EQ(to_string(*db), "[111]");
}

TEST_P(ConvBackward, AgreesWithTheReference) {
  Random random(1);
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    const DType dtype = random_gradient_type(random);
    const BackwardCase tested(random, varied_limits(random), dtype);
    SCOPED_TRACE(tested.describe());
    const WantedGradients wanted = {!random.one_in(5), !random.one_in(5), !random.one_in(5)};
    const auto [dx, dw, db] = conv_backward(tested.dy, tested.x, tested.w, tested.options, wanted);

    ASSERT_EQ(std::tuple(dx.has_value(), dw.has_value(), db.has_value()),
              std::tuple(wanted.dx, wanted.dw, wanted.db));
    const double tolerance = tolerance_for(dtype, /*is_transformed=*/true);
    EXPECT_TRUE(!dx || is_close(*dx, *tested.expected.dx, tolerance, 0.25));
    EXPECT_TRUE(!dw || is_close(*dw, *tested.expected.dw, tolerance, 0.25));
    EXPECT_TRUE(!db || is_close(*db, *tested.expected.db, tolerance, 1));
  }
}

// Each must give the same bits on more threads, and leave the gaps of its outputs alone.
TEST_P(ConvBackward, EveryAlgorithmAgreesWithTheReference) {
  Random random(2);
  std::map<const GradientAlgorithm*, int> runs;
  for (int trial = 0; trial < 200 && !HasFailure(); ++trial) {
    const Limits limits =
        random.one_in(2)
            ? varied_limits(random)
            : random.pick<Limits>({{.size = 60, .step = 1},
                                   {.groups = 40, .channels = 2, .filters = 3, .size = 40},
                                   {.spatial_rank = 1, .size = 3000, .kernel = 12}});
    const DType dtype = random_gradient_type(random);
    const BackwardCase tested(random, limits, dtype);
    const GuardedView dw = random.output(tested.w.shape(), dtype);
    const GuardedView db = random.output(tested.w.shape()[0], dtype);
    const GradientProblem problem(tested.geometry, TensorSpec::of(tested.x),
                                  TensorSpec::of(tested.dy), TensorSpec::of(dw), tested.options);
    const GradientOperands operands = {static_cast<const std::byte*>(tested.x.data()),
                                       static_cast<const std::byte*>(tested.dy.data()), dw, db};
    const std::vector<std::byte> before = storage_of(dw);

    for (const GradientAlgorithm* algorithm : gradient_algorithms()) {
      if (!algorithm->cost(problem)) {
        continue;
      }
      ++runs[algorithm];
      SCOPED_TRACE(std::string(algorithm->name) + ": " + tested.describe());
      const auto run_on = [&](int threads) {
        std::ranges::copy(before, dw.storage().begin());
        copy_into(db, Tensor::full(db.shape(), NAN, dtype));
        algorithm->plan(problem, threads)->run(operands);
      };

      run_on(1);
      const double scale = std::sqrt(static_cast<double>(problem.windows.pixels())) / 3;
      const double tolerance = tolerance_for(dtype, /*is_transformed=*/true);
      ASSERT_TRUE(is_close(dw, *tested.expected.dw, tolerance, scale));
      ASSERT_TRUE(is_close(db, *tested.expected.db, tolerance, 3 * scale));

      const Tensor alone = copy(dw);
      const Tensor bias_alone = copy(db);
      run_on(static_cast<int>(random.between(2, 5)));
      ASSERT_TRUE(wrote_exactly(dw, alone, before));
      ASSERT_EQ(storage_of(copy(db)), storage_of(bias_alone));
    }
  }
  for (const GradientAlgorithm* algorithm : gradient_algorithms()) {
    EXPECT_GT(runs[algorithm], 10) << algorithm->name;
  }
}

TEST_P(ConvBackward, SumsOfAMillionEqualProductsKeepTheBound) {
  for (const int64_t groups : {1, 2}) {
    const Tensor x = Tensor::full({4, 2, 500, 500}, 0.7);
    const auto [dx, dw, db] =
        conv_backward(Tensor::full(x.shape(), 0.3), x, Tensor::full({2, 2 / groups, 1, 1}, 1),
                      {.groups = groups});
    EXPECT_TRUE(is_close(*dw, Tensor::full(dw->shape(), 0.21e6, DType::float64), 1e-5));
    EXPECT_TRUE(is_close(*db, Tensor::full(2, 0.3e6, DType::float64), 1e-5));
  }
}

// The forward pass is linear in each operand, so a gradient is right if its product with any
// operand is that of `dy` with the result.
TEST_P(ConvBackward, TransposedGradientsAreAdjoints) {
  Random random(3);
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    ConvTransposeOptions options = {.strides = {},
                                    .pads = {},
                                    .dilations = {},
                                    .groups = random.between(1, 3),
                                    .output_padding = {}};
    Dims input = {random.between(1, 2), options.groups * random.between(1, 5)};
    Dims weight = {input[1], random.between(1, 5)};
    for (int64_t rank = random.between(1, 3); rank > 0; --rank) {
      input.push_back(random.between(1, 5));
      weight.push_back(random.between(1, 4));
      options.strides.push_back(random.between(1, 3));
      options.dilations.push_back(random.between(1, 2));
      options.output_padding.push_back(random.between(0, 3));
      const int64_t most = (input.back() + weight.back() - 1) / 2;
      options.pads.push_back({random.between(-2, most), random.between(-2, most)});
    }

    const DType dtype = random.pick({DType::float32, DType::float64});
    const GuardedView x = uniform_view(random, input, dtype);
    const GuardedView w = uniform_view(random, weight, dtype);
    const Tensor y = reference_conv_transpose(x, w, {}, options);
    const GuardedView dy = uniform_view(random, y.shape(), dtype);
    const auto [dx, dw, db] = conv_transpose_backward(dy, x, w, options);

    const GuardedView other_x = uniform_view(random, input, dtype);
    const GuardedView other_w = uniform_view(random, weight, dtype);
    const GuardedView bias = uniform_view(random, y.shape()[1], dtype);
    const auto through = [&](const View& first, const View& second, const std::optional<View>& b) {
      return dot_product(dy, reference_conv_transpose(first, second, b, options));
    };
    const double bound = dtype == DType::float32 ? 1e-4 : 1e-11;
    EXPECT_NEAR(dot_product(*dx, other_x), through(other_x, w, {}), bound);
    EXPECT_NEAR(dot_product(*dw, other_w), through(x, other_w, {}), bound);
    EXPECT_NEAR(dot_product(*db, bias), through(x, w, bias) - dot_product(dy, y), bound);
  }
}

TEST_P(ConvBackward, GradientsOfNothingAreZero) {
  const Tensor w = Tensor::full({2, 3, 2}, 1);
  const auto [dx, dw, db] = conv_backward(Tensor::empty({0, 2, 4}), Tensor::empty({0, 3, 5}), w);
  EXPECT_EQ(dx->shape(), (Dims{0, 3, 5}));
  EXPECT_EQ(to_vector<float>(*dw), std::vector<float>(12));
  EXPECT_EQ(to_string(*db), "[0, 0]");

  // Every window lies in the padding.
  const ConvGradients padded = conv_backward(Tensor::full({1, 2, 3}, 1), Tensor::empty({1, 3, 0}),
                                             w, {.pads = 2, .pad_value = 5});
  EXPECT_EQ(to_vector<float>(*padded.dw), std::vector<float>(12, 15));

  const ConvGradients unread =
      conv_backward(Tensor::empty({1, 2, 0}), Tensor::full({1, 3, 1}, 1), w, {.allow_empty = true});
  EXPECT_EQ(to_string(*unread.dx), "[[[0], [0], [0]]]");
}

TEST_P(ConvBackward, GradientsLieLikeTheirOperands) {
  const Tensor x = Tensor::full({2, 3, 5, 5}, 1, DType::float32, Layout::channels_last);
  const Tensor w = Tensor::full({4, 3, 2, 2}, 1, DType::float32, Layout::channels_last);
  const auto [dx, dw, db] = conv_backward(Tensor::full({2, 4, 4, 4}, 1), x, w);
  EXPECT_EQ(dx->strides(), x.strides());
  EXPECT_EQ(dw->strides(), w.strides());
}

TEST_P(ConvBackward, RefusesWhatHasNoGradient) {
  const Tensor x = row({1, 2, 3});
  EXPECT_REFUSED(conv_backward(x, x, row({1, 1})),
                 "conv_backward: dy must have the shape of the forward result, [1, 1, 2]");
  EXPECT_REFUSED(conv_backward(convert(x, DType::float64), x, row({1})), "must have one type");
  EXPECT_REFUSED(conv_backward(x, x, row({1}), {.activation = Activation::relu()}), "activation");
  const Tensor bytes = convert(x, DType::int8);
  EXPECT_REFUSED(conv_transpose_backward(bytes, bytes, bytes), "dy must have type float16");
}

}  // namespace
}  // namespace stridewise::testing
