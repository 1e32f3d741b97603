// Resizing against loops that visit every tap, and against values worked by hand.

#include "ops/resample/resize.h"

#include <cmath>
#include <limits>

#include "core/dtype.h"
#include "ops/resample/resampling.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing::resampling {
namespace {

std::string resized(std::initializer_list<float> line, const ResizeOptions& options) {
  return to_string(apply<Resizing>(Tensor::of(line), options));
}

// The triangle or Keys's cubic, written out as polynomials.
double bell(double distance, const ResizeOptions& options) {
  const double t = std::abs(distance);
  const double a = options.cubic_coefficient;
  if (options.interpolation == Interpolation::linear) {
    return std::max(1 - t, 0.0);
  }
  if (t < 1) {
    return (a + 2) * t * t * t - (a + 3) * t * t + 1;
  }
  return t < 2 ? a * t * t * t - 5 * a * t * t + 8 * a * t - 4 * a : 0;
}

// One axis, with half-pixel coordinates.
Tensor resize_axis_by_hand(const View& x, int axis, const ResizeOptions& options) {
  Dims shape = x.shape();
  const int64_t size = shape[axis];
  shape[axis] = options.sizes[axis];
  const double scale = static_cast<double>(shape[axis]) / static_cast<double>(size);
  const double squeeze = options.antialias ? std::min(scale, 1.0) : 1;

  Tensor out = Tensor::empty(shape, DType::float64);
  for_each_index(shape, [&](Dims index) {
    const Dims output = index;
    const double place = (static_cast<double>(index[axis]) + 0.5) / scale - 0.5;
    double sum = 0;
    double total = 0;
    for (auto tap = static_cast<int64_t>(place - 2 / squeeze - 1); tap < place + 2 / squeeze;
         ++tap) {
      index[axis] = std::clamp<int64_t>(tap, 0, size - 1);
      if (index[axis] == tap || !options.exclude_outside) {
        const double weight = bell((static_cast<double>(tap) - place) * squeeze, options);
        sum += weight * x.at(index).as<double>();
        total += weight;
      }
    }
    out.set(output, sum / total);
  });
  return out;
}

class ResizeKernels : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(ResizeKernels);

// Any axes change size, the channels least often.
void choose_sizes(Random& random, Dims& shape, Dims& sizes) {
  const int64_t rank = random.between(1, 4);
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_channels = axis == 1 && rank > 2;
    const int64_t most = axis == rank - 1 ? 90 / rank / rank + 10 : is_channels ? 20 : 4;
    shape.push_back(random.between(1, most));
    sizes.push_back(random.one_in(is_channels ? 6 : 1) && !random.one_in(4)
                        ? random.between(1, most)
                        : shape.back());
  }
}

TEST_P(ResizeKernels, InterpolatesRandomViews) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    ResizeOptions options = {
        .interpolation = random.pick({Interpolation::linear, Interpolation::cubic}),
        .cubic_coefficient = random.pick({-0.5, -0.75}),
        .antialias = random.one_in(2),
        .exclude_outside = random.one_in(2)};
    Dims shape;
    choose_sizes(random, shape, options.sizes);

    const DType dtype =
        random.pick({DType::float32, DType::float32, DType::float16, DType::float64});
    const GuardedView x = random.input(shape, dtype);
    random.fill_uniform(x);
    Tensor expected = copy(x);
    for (int axis = 0; axis < x.rank(); ++axis) {
      expected = resize_axis_by_hand(expected, axis, options);
    }

    const GuardedView out = random.output(options.sizes, dtype);
    run_into(out, x, Resizing(TensorSpec::of(x), options));
    ASSERT_TRUE(is_close(out, expected, tolerance_for(dtype), 0.3));
  }
}

TEST_P(ResizeKernels, NearestKeepsTheBitsOfEveryType) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto dtype = static_cast<DType>(seed % static_cast<int>(DType::float4_e2m1));
    ResizeOptions options = {.coordinates = Coordinates::asymmetric, .nearest = NearestRule::floor};
    Dims shape;
    choose_sizes(random, shape, options.sizes);

    const GuardedView x = random.input(shape, dtype);
    const Tensor expected = Tensor::empty(options.sizes, dtype);
    for_each_index(options.sizes, [&](const Dims& output) {
      Dims index = output;
      for (int axis = 0; axis < x.rank(); ++axis) {
        index[axis] = output[axis] * shape[axis] / options.sizes[axis];
      }
      expected.set(output, x.at(index));
    });

    const GuardedView out = random.output(options.sizes, dtype);
    const std::vector<std::byte> before = storage_of(out);
    run_into(out, x, Resizing(TensorSpec::of(x), options));
    ASSERT_TRUE(wrote_exactly(out, expected, before));
  }
}

TEST(Resize, PlacesOutputsByEachRule) {
  const auto places = [](Coordinates coordinates, double scale) {
    return resized({0, 1, 2, 3, 4}, {.scales = {scale},
                                     .interpolation = Interpolation::linear,
                                     .coordinates = coordinates,
                                     .region = {0.5, 1.5},
                                     .outside_value = -1});
  };
  EXPECT_EQ(places(Coordinates::half_pixel, 0.5), "[0.5, 2.5]");
  EXPECT_EQ(places(Coordinates::half_pixel_symmetric, 0.5), "[1, 3]");
  EXPECT_EQ(places(Coordinates::pytorch_half_pixel, 0.5), "[0.5, 2.5]");
  EXPECT_EQ(places(Coordinates::pytorch_half_pixel, 0.25), "[0]");
  EXPECT_EQ(places(Coordinates::output_centers, 0.5), "[1, 3]");
  EXPECT_EQ(places(Coordinates::align_corners, 0.5), "[0, 4]");
  EXPECT_EQ(places(Coordinates::asymmetric, 0.5), "[0, 2]");
  EXPECT_EQ(places(Coordinates::crop, 1), "[2, 3, 4, -1, -1]");
}

TEST(Resize, BreaksTiesByEachRule) {
  const auto picks = [](NearestRule rule) {
    return resized({0, 1},
                   {.sizes = 5, .coordinates = Coordinates::align_corners, .nearest = rule});
  };
  EXPECT_EQ(picks(NearestRule::half_down), "[0, 0, 0, 1, 1]");
  EXPECT_EQ(picks(NearestRule::half_up), "[0, 0, 1, 1, 1]");
  EXPECT_EQ(picks(NearestRule::floor), "[0, 0, 0, 0, 1]");
  EXPECT_EQ(picks(NearestRule::ceil), "[0, 1, 1, 1, 1]");
}

TEST(Resize, AScaleStandsForTheNumberThatItWasRoundedFrom) {
  const auto picks = [](float scale) {
    return resized(
        {0, 1, 2, 3, 4, 5, 6, 7, 8, 9},
        {.scales = {scale}, .coordinates = Coordinates::asymmetric, .nearest = NearestRule::floor});
  };
  EXPECT_EQ(picks(1.0F / 3), "[0, 3, 6]");
  EXPECT_EQ(picks(0.2F), "[0, 5]");
  EXPECT_EQ(picks(0.4F), "[0, 2, 5, 7]");
  EXPECT_EQ(picks(1.05F), "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]");
}

TEST(Resize, ThePublicFunctionStretchesTheLastAxes) {
  const Tensor x = Tensor::of<float>({0, 7, 14, 21, 0, 0, 28, 28}).reshape({2, 4});
  EXPECT_EQ(to_string(resize(x, 2)), "[[5, 16], [4, 24]]");
  EXPECT_EQ(to_string(resize(x, {1, 4})), "[[0, 3.5, 21, 24.5]]");
  EXPECT_REFUSED(resize(x, {1, 2, 3}), "resize: sizes must have 1 to 2 entries");
}

TEST(Resize, AnOutputOnAnInputIgnoresItsNeighbours) {
  EXPECT_EQ(resized({1, std::numeric_limits<float>::infinity()},
                    {.sizes = 3,
                     .interpolation = Interpolation::linear,
                     .coordinates = Coordinates::align_corners}),
            "[1, inf, inf]");
}

TEST(Resize, IntegersRoundAndSaturate) {
  const ResizeOptions options = {
      .sizes = 7, .interpolation = Interpolation::cubic, .coordinates = Coordinates::align_corners};
  EXPECT_EQ(to_string(apply<Resizing>(Tensor::of<uint8_t>({0, 0, 255, 255}), options)),
            "[0, 0, 0, 128, 255, 255, 255]");
}

TEST(Resize, KeepsTheAspectRatio) {
  const auto shape = [](AspectRatio policy) {
    const ResizeOptions options = {.axes = {-1, 1}, .sizes = {6, 6}, .aspect_ratio = policy};
    return Resizing(TensorSpec::dense(DType::float32, {7, 3, 4}), options).output_shape();
  };
  EXPECT_EQ(shape(AspectRatio::not_larger), Dims({7, 5, 6}));
  EXPECT_EQ(shape(AspectRatio::not_smaller), Dims({7, 6, 8}));
}

TEST(Resize, RefusesBadArguments) {
  EXPECT_REFUSED(resized({1}, {}), "exactly one");
  EXPECT_REFUSED(resized({1}, {.scales = {2, 2}}), "1 entries");
  EXPECT_REFUSED(resized({1}, {.scales = {NAN}}), "positive");
  EXPECT_REFUSED(resized({1}, {.scales = {1e30}}), "too large");
  EXPECT_REFUSED(resized({1}, {.sizes = -1}), "cannot be resized");
  EXPECT_REFUSED(resized({}, {.sizes = 1}), "cannot be resized");
  EXPECT_REFUSED(Resizing(TensorSpec::dense(DType::uint8, 1), {.scales = {1e9}}).filter(), "limit");
}

TEST(Resize, ChecksEveryAxisBeforeItFillsATable) {
  ResizeOptions options = {.sizes = {int64_t{1} << 27, int64_t{1} << 32}};
  options.interpolation = Interpolation::linear;
  EXPECT_REFUSED(Resizing(TensorSpec::dense(DType::float32, {4, 4}), options).filter(),
                 "8589934592 entries");
}

}  // namespace
}  // namespace stridewise::testing::resampling
