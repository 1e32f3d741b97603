#include "ops/groups.h"
#include "ops/normalize/softmax.h"

namespace stridewise::testing {
namespace {

using Normalize = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Normalize);

graph::Integers axes_from(int64_t first, int rank) {
  graph::Integers axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

TEST_P(Normalize, SoftmaxAlongAnyAxis) {
  Random random(5);
  for (int trial = 0; trial < 150; ++trial) {
    const GuardedView x = random_numbers(random, random_shape(random, 1), random_real_type(random));
    const GuardedView out = random.output(x.shape(), x.dtype());
    const SoftmaxOptions options = {random.between(0, x.rank() - 1), random.one_in(3)};
    const SoftmaxPlan plan(TensorSpec::of(x), options, TensorSpec::of(out));
    plan.run(x, out, GuardedBytes(plan.scratch_bytes(), true).bytes().data());

    const Tensor totals = Groups(x, graph::Integers{options.axis}).map(log_sum_exp_of);
    const Tensor expected = tabulate(x.shape(), DType::float64, [&](const Dims& at) {
      const double logarithm = number_at(x, at) - number_at(totals, at);
      return options.logarithm ? logarithm : std::exp(logarithm);
    });
    ASSERT_TRUE(is_close(out, expected, tolerance_for(x.dtype()), options.logarithm ? 1 : 0));
  }

  const Tensor extreme = floats({1e30f, 1e30f, -infinity, 0, not_a_number, 0}).reshape({1, 2, 3});
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    EXPECT_TRUE(is_same(
        result_of("Softmax", {copy(extreme, layout)}),
        floats({0.5f, 0.5f, 0, not_a_number, not_a_number, not_a_number}).reshape({1, 2, 3})));
  }
}

TEST_P(Normalize, SoftmaxOfFewClassesInEitherLayout) {
  Random random(6);
  for (const int64_t classes : {1, 2, 3, 16, 21, 32, 33}) {
    const Tensor x = Tensor::empty({2, classes, 3, 747});
    random.fill_uniform(x);
    x.set({0, classes / 2, 0, 5}, classes > 1 ? -infinity : 0);
    x.set({1, 0, 2, 746}, 80);
    const Tensor totals = Groups(x, graph::Integers{1}).map(log_sum_exp_of);
    const Tensor expected = tabulate(x.shape(), DType::float64, [&](const Dims& at) {
      return std::exp(number_at(x, at) - number_at(totals, at));
    });

    for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
      EXPECT_TRUE(is_close(result_of("Softmax", {copy(x, layout)}, {{"axis", int64_t{1}}}),
                           expected, tolerance_for(DType::float32), 0));
    }
  }
}

TEST_P(Normalize, SoftmaxOfALongRowKeepsItsSmallestShares) {
  constexpr int64_t count = 2403;
  for (const int64_t peak : {0, 21, 38, 63, 2402}) {
    // The rest lie 20 to 140 below the peak, in steps that float32 holds exactly.
    const Tensor x = tabulate({count}, DType::float32, [&](const Dims& at) {
      return at[0] == peak ? 20 : static_cast<double>(at[0] % 961) / -8;
    });
    double sum = 0;
    for (int64_t index = 0; index < count; ++index) {
      sum += std::exp(number_at(x, {index}));
    }

    const Tensor shares = result_of("Softmax", {x});
    for (int64_t index = 0; index < count; ++index) {
      const double expected = std::exp(number_at(x, {index})) / sum;
      ASSERT_NEAR(number_at(shares, {index}), expected, 1e-6 * expected + 0x1p-149) << index;
    }
  }
}

// The statistics broadcast to x, and so do the scale and the bias.
Tensor normalized(const View& x, const View& mean, const View& variance, const View& scale,
                  const View& bias, float epsilon) {
  return tabulate(x.shape(), DType::float64, [&](const Dims& at) {
    return (number_at(x, at) - number_at(mean, at)) / std::sqrt(number_at(variance, at) + epsilon) *
               number_at(scale, at) +
           number_at(bias, at);
  });
}

View along_channels(const View& list, int rank) {
  Dims shape = Dims::repeated(rank - 1, 1);
  shape[0] = list.size();
  return list.reshape(shape);
}

TEST_P(Normalize, NormalisesByBatchGroupAndInstance) {
  Random random(6);
  for (int trial = 0; trial < 150; ++trial) {
    const DType dtype = random_real_type(random);
    const int64_t group_size = trial % 3 == 0 ? random.between(1, 3) : 1;
    Dims shape = random_shape(random, 2);
    shape[1] *= group_size;
    const GuardedView x = random_numbers(random, shape, dtype);
    const GuardedView scale = random_numbers(random, shape[1], dtype);
    const GuardedView bias = random_numbers(random, shape[1], dtype);
    const auto check = [&](const View& y, const View& mean, const View& variance) {
      return is_close(y,
                      normalized(x, mean, variance, along_channels(scale, x.rank()),
                                 along_channels(bias, x.rank()), 1.5f),
                      tolerance_for(dtype), 0.5);
    };

    if (trial % 3 == 2) {
      const GuardedView mean = random_numbers(random, shape[1]);
      const GuardedView variance = random_numbers(random, shape[1]);
      ASSERT_TRUE(check(
          result_of("BatchNormalization", {x, scale, bias, mean, variance}, {{"epsilon", 1.5f}}),
          along_channels(mean, x.rank()), along_channels(variance, x.rank())));
      continue;
    }

    const Groups groups(x, [&](const Dims& at) { return Dims{at[0], at[1] / group_size}; });
    const Tensor y =
        trial % 3 == 0 ? result_of("GroupNormalization", {x, scale, bias},
                                   {{"num_groups", shape[1] / group_size}, {"epsilon", 1.5f}})
                       : result_of("InstanceNormalization", {x, scale, bias}, {{"epsilon", 1.5f}});
    ASSERT_TRUE(check(y, groups.map(mean_of), groups.map(variance_of))) << describe(x);
  }
}

TEST_P(Normalize, NormalisesLayers) {
  Random random(7);
  for (int trial = 0; trial < 200; ++trial) {
    const DType dtype = random_real_type(random);
    const GuardedView x = random_numbers(random, random_shape(random, 1), dtype);
    const int64_t axis = random.one_in(2) ? x.rank() - 1 : random.between(0, x.rank());
    const Dims shape = random.one_in(4) ? broadcastable_to(random, x.shape())
                                        : Dims(x.shape().begin() + axis, x.shape().end());
    const GuardedView scale = random_numbers(random, shape, dtype);
    const GuardedView bias = random_numbers(random, shape, dtype);
    const bool has_bias = random.one_in(2);
    const std::vector<Tensor> results = run_node(
        "LayerNormalization", {x, scale, has_bias ? std::optional<View>(bias) : std::nullopt},
        {{"axis", axis}, {"epsilon", 0.25f}}, trial % 4 == 0 ? 3 : 1);

    const Groups layers(x, axes_from(axis, x.rank()));
    const Tensor means = layers.map(mean_of);
    const Tensor variances = layers.map(variance_of);
    const Tensor zero = floats({0}).reshape({});
    ASSERT_TRUE(
        is_close(results[0],
                 normalized(x, means, variances, scale, has_bias ? View(bias) : View(zero), 0.25f),
                 tolerance_for(dtype), 0.5));
    if (results.size() == 3) {
      const auto inverse = [&](const Dims& at) {
        return 1 / std::sqrt(number_at(variances, at) + 0.25);
      };
      EXPECT_TRUE(is_close(results[1].broadcast_to(x.shape()), means, 1e-6));
      EXPECT_TRUE(is_close(results[2].broadcast_to(x.shape()),
                           tabulate(x.shape(), DType::float64, inverse), 1e-6));
    }
  }
}

TEST_P(Normalize, ALargeMeanDoesNotDisturbTheVariance) {
  const Tensor x = tabulate({1, 2, 5000}, DType::float32,
                            [](const Dims& at) { return 1'000'000 + at[2] % 2 * 2; });
  const Tensor signs =
      tabulate(x.shape(), DType::float32, [](const Dims& at) { return at[2] % 2 * 2 - 1; });
  const AttributeList exact = {{"epsilon", 0.0f}};
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    const Tensor input = copy(x, layout);
    EXPECT_TRUE(is_same(
        result_of("InstanceNormalization", {input, floats({1, 1}), floats({0, 0})}, exact), signs));
    EXPECT_TRUE(
        is_same(result_of("LayerNormalization", {input, Tensor::full(5000, 1)}, exact), signs));
  }
}

TEST_P(Normalize, NormalisesLocalResponses) {
  Random random(8);
  for (int trial = 0; trial < 80; ++trial) {
    const GuardedView x = random_numbers(random, random_shape(random, 2), random_real_type(random));
    const int64_t size = random.between(1, 12);
    const float beta = random.pick({0.75f, 0.6f});
    const Tensor y =
        result_of("LRN", {x}, {{"size", size}, {"alpha", 3.0f}, {"beta", beta}, {"bias", 2.0f}});

    const Tensor expected = tabulate(x.shape(), DType::float64, [&](const Dims& at) {
      double squares = 0;
      Dims near = at;
      for (near[1] = std::max<int64_t>(at[1] - (size - 1) / 2, 0);
           near[1] <= std::min(at[1] + size / 2, x.shape()[1] - 1); ++near[1]) {
        squares += number_at(x, near) * number_at(x, near);
      }
      return number_at(x, at) / std::pow(2 + 3 * squares / static_cast<double>(size), beta);
    });
    ASSERT_TRUE(is_close(y, expected, tolerance_for(x.dtype()))) << describe(x);
  }
}

TEST(Normalisations, TakeEmptyTensors) {
  for (const Dims& shape : {Dims{0, 2, 3}, Dims{1, 0, 3}, Dims{1, 2, 0}}) {
    const Tensor x = Tensor::empty(shape);
    const Tensor list = Tensor::full(shape[1], 1);
    EXPECT_EQ(result_of("Softmax", {x}).shape(), shape);
    EXPECT_EQ(result_of("LRN", {x}, {{"size", INT64_MAX}}).shape(), shape);
    EXPECT_EQ(result_of("BatchNormalization", {x, list, list, list, list}).shape(), shape);
    EXPECT_EQ(
        result_of("GroupNormalization", {x, list, list}, {{"num_groups", int64_t{1}}}).shape(),
        shape);
    EXPECT_EQ(run_node("LayerNormalization", {x, floats({1})}, {}, 3)[0].shape(), shape);
  }
}

TEST(NormalisationErrors, NameTheirCause) {
  const Tensor x = Tensor::full({1, 3, 2}, 1);
  const Tensor list = floats({1, 2, 3});
  EXPECT_REFUSED(result_of("Softmax", {integers({1})}), "got int64");
  EXPECT_REFUSED(result_of("LRN", {x}, {{"size", int64_t{0}}}), "size must be positive");
  EXPECT_REFUSED(result_of("LayerNormalization", {x, list}), "broadcast");
  EXPECT_REFUSED(result_of("InstanceNormalization", {x, list, floats({1})}),
                 "bias must have shape [3]");
  EXPECT_REFUSED(result_of("GroupNormalization", {x, list, list}, {{"num_groups", int64_t{2}}}),
                 "divide the 3 channels");
  EXPECT_REFUSED(
      result_of("BatchNormalization", {x, list, list, list, list}, {{"training_mode", int64_t{1}}}),
      "training_mode");
}

}  // namespace
}  // namespace stridewise::testing
