#include "ops/elementwise/formulas.h"

namespace stridewise::testing {
namespace {

using Sampling = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Sampling);

// Every pixel of one channel, weighted by a tent on each axis.
double interpolated(const View& x, int64_t image, int64_t channel, double row, double column) {
  const auto tent = [](double distance) { return std::max(1 - std::abs(distance), 0.0); };
  double sum = 0;
  for_each_index({x.shape()[2], x.shape()[3]}, [&](const Dims& at) {
    sum += tent(at[0] - row) * tent(at[1] - column) * number_at(x, {image, channel, at[0], at[1]});
  });
  return sum;
}

GuardedView random_images(Random& random, DType dtype) {
  return random_numbers(
      random, {2, random.pick({1, 3, 8, 21}), random.between(1, 5), random.between(1, 5)}, dtype);
}

TEST_P(Sampling, AGridReadsAnyViews) {
  Random random(1);
  for (int trial = 0; trial < 30; ++trial) {
    const DType dtype = random_real_type(random);
    const GuardedView x = random_images(random, dtype);
    const GuardedView grid =
        random_numbers(random, {2, random.between(1, 4), random.between(1, 50), 2}, dtype);

    const Tensor y = result_of("GridSample", {x, grid});
    const Tensor expected = tabulate(y.shape(), DType::float64, [&](const Dims& at) {
      const auto pixel = [&](int part) {
        return ((number_at(grid, {at[0], at[2], at[3], part}) + 1) * x.shape()[3 - part] - 1) / 2;
      };
      return interpolated(x, at[0], at[1], pixel(1), pixel(0));
    });
    ASSERT_TRUE(is_close(y, expected, tolerance_for(dtype), 1)) << describe(x);
  }
}

TEST_P(Sampling, ARegionIsTheMeanOfItsSamples) {
  Random random(2);
  for (int trial = 0; trial < 30; ++trial) {
    const DType dtype = random_real_type(random);
    const GuardedView x = random_images(random, dtype);
    const auto side = [&](int axis) { return static_cast<float>(x.shape()[axis]); };
    const Tensor y = result_of(
        "RoiAlign", {x, floats({0, 0, side(3), side(2)}, dtype).reshape({1, 4}), integers({1})},
        {{"output_width", int64_t{2}}, {"sampling_ratio", int64_t{4}}});

    const Tensor expected = tabulate({1, x.shape()[1], 1, 2}, DType::float64, [&](const Dims& at) {
      const auto place = [&](int axis, double share) {
        return std::clamp<double>(share * side(axis) - 0.5, 0, side(axis) - 1);
      };
      double sum = 0;
      for_each_index({4, 4}, [&](const Dims& sample) {
        sum += interpolated(x, 1, at[1], place(2, (sample[0] + 0.5) / 4),
                            place(3, (4 * at[3] + sample[1] + 0.5) / 8));
      });
      return sum / 16;
    });
    ASSERT_TRUE(is_close(y, expected, tolerance_for(dtype), 1)) << describe(x);
  }
}

TEST_P(Sampling, ADeformedWindowReadsWhereItsOffsetsPoint) {
  Random random(3);
  for (int trial = 0; trial < 10; ++trial) {
    const DType dtype = random.pick({DType::float32, DType::float64});
    const GuardedView x = random_images(random, dtype);
    const Dims& shape = x.shape();
    const GuardedView w = random_numbers(random, {3, shape[1], 1, 2}, dtype);
    const GuardedView offsets = random_numbers(random, {2, 4, shape[2], shape[3]}, dtype);

    const Tensor y =
        result_of("DeformConv", {x, w, offsets}, {{"pads", graph::Integers{0, 1, 0, 0}}});
    const Tensor expected = tabulate(y.shape(), DType::float64, [&](const Dims& at) {
      double sum = 0;
      for_each_index({shape[1], 2}, [&](const Dims& term) {
        const auto offset = [&](int axis) {
          return number_at(offsets, {at[0], 2 * term[1] + axis, at[2], at[3]});
        };
        sum += number_at(w, {at[1], term[0], 0, term[1]}) *
               interpolated(x, at[0], term[0], at[2] + offset(0), at[3] + term[1] - 1 + offset(1));
      });
      return sum;
    });
    ASSERT_TRUE(is_close(y, expected, 2 * tolerance_for(dtype), 1)) << describe(x);
  }
}

}  // namespace
}  // namespace stridewise::testing
