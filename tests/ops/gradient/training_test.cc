#include <cmath>
#include <limits>

#include "core/shape.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

using Training = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Training);

struct BatchResults {
  BatchResults(const Dims& shape, DType dtype, Layout layout = Layout::row_major)
      : y(Tensor::empty(shape, dtype, layout)), dx(Tensor::empty(shape, dtype, layout)) {}

  Tensor list() const { return Tensor::full(y.shape()[1], 0, DType::float64); }

  Tensor y;
  Tensor dx;
  Tensor mean = list();
  Tensor variance = list();
  Tensor dw = list();
  Tensor db = list();
};

constexpr double batch_epsilon = 1e-5;

BatchResults batch_by_definition(const View& x, const View& dy, const View& w, const View& bias) {
  BatchResults results(x.shape(), DType::float64);
  Dims one_channel = x.shape();
  one_channel[1] = 1;
  const auto count = static_cast<double>(element_count(one_channel));

  for (int64_t channel = 0; channel < x.shape()[1]; ++channel) {
    const auto mean_of = [&](const auto& term) {
      double total = 0;
      for_each_index(one_channel, [&](Dims at) {
        at[1] = channel;
        total += term(at, x.at(at).as<double>(), dy.at(at).as<double>());
      });
      return total / count;
    };
    const double mean = mean_of([](const Dims&, double value, double) { return value; });
    const double variance =
        mean_of([&](const Dims&, double value, double) { return (value - mean) * (value - mean); });
    const double factor = 1 / std::sqrt(variance + batch_epsilon);
    const double level = mean_of([](const Dims&, double, double g) { return g; });
    const double slope =
        mean_of([&](const Dims&, double value, double g) { return g * (value - mean) * factor; });

    const auto scale = w.at(channel).as<double>();
    mean_of([&](const Dims& at, double value, double g) {
      const double standard = (value - mean) * factor;
      results.y.set(at, standard * scale + bias.at(channel).as<double>());
      results.dx.set(at, (g - level - standard * slope) * scale * factor);
      return 0;
    });
    results.mean.set(channel, mean);
    results.variance.set(channel, variance);
    results.dw.set(channel, slope * count);
    results.db.set(channel, level * count);
  }
  return results;
}

BatchResults batch_by_library(const View& x, const View& dy, const View& w, const View& bias,
                              Layout layout) {
  BatchResults results(x.shape(), x.dtype(), layout);
  batch_norm_into(results.y, {results.mean, results.variance}, x, w, bias);
  batch_norm_backward_into({results.dx, results.dw, results.db}, dy, x, w,
                           {results.mean, results.variance});
  return results;
}

TEST_P(Training, BatchNormalisationFollowsItsDefinition) {
  Random random(1);
  for (int trial = 0; trial < 80 && !HasFailure(); ++trial) {
    Dims shape = {random.between(3, 5), random.pick({1, 3, 8, 21, 259})};
    for (int64_t axis = random.between(0, 2); axis > 0; --axis) {
      shape.push_back(random.between(1, shape[1] > 8 ? 6 : 37));
    }
    const DType dtype = random.pick({DType::float32, DType::float32, DType::float64});
    const GuardedView x = random.input(shape, dtype);
    const GuardedView dy = random.input(shape, dtype);
    const GuardedView w = random.input(shape[1], dtype);
    const GuardedView bias = random.input(shape[1], dtype);
    for (const MutableView& view : {x, dy, w, bias}) {
      random.fill_uniform(view);
    }

    SCOPED_TRACE(describe(x));
    const bool is_last = x.rank() > 2 && random.one_in(2);
    const BatchResults actual =
        batch_by_library(x, dy, w, bias, is_last ? Layout::channels_last : Layout::row_major);
    const BatchResults expected = batch_by_definition(x, dy, w, bias);
    EXPECT_TRUE(is_close(actual.mean, expected.mean, 1e-12, 1));
    EXPECT_TRUE(is_close(actual.variance, expected.variance, 1e-12, 1));
    EXPECT_TRUE(is_close(actual.y, expected.y, 1e-5, 1));
    EXPECT_TRUE(is_close(actual.dx, expected.dx, 1e-4, 1));
    EXPECT_TRUE(is_close(actual.dw, expected.dw, 1e-10, 1));
    EXPECT_TRUE(is_close(actual.db, expected.db, 1e-10, 1));
  }
}

TEST_P(Training, ALargeMeanLeavesTheVarianceExact) {
  const Tensor x = Tensor::of<float>({16777216, 16777214, 16777212}).reshape({3, 1});
  const Tensor one = Tensor::full(1, 1);
  const Tensor running = Tensor::full({2, 1}, 1, DType::float64);
  const BatchResults results(x.shape(), x.dtype());
  batch_norm_into(
      results.y, {results.mean, results.variance}, x, one, one,
      {.running = {{running.slice(0, {0, 1}).reshape(1), running.slice(0, {1, 2}).reshape(1)}},
       .momentum = 0.5});
  EXPECT_DOUBLE_EQ(results.variance.at(0).as<double>(), 8.0 / 3);
  EXPECT_DOUBLE_EQ(running.at({0, 0}).as<double>(), 8388607.5);
  EXPECT_DOUBLE_EQ(running.at({1, 0}).as<double>(), 2.5);
}

TEST_P(Training, BatchNormalisationHasTheSameBitsOnAnyThreads) {
  Random random(2);
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    const Tensor x = Tensor::empty({5, 24, 41, 40}, DType::float32, layout);
    const Tensor dy = Tensor::empty(x.shape(), DType::float32, layout);
    const Tensor w = Tensor::full(24, 1);
    random.fill_uniform(x);
    random.fill_uniform(dy);
    set_num_threads(1);
    const BatchResults alone = batch_by_library(x, dy, w, w, layout);
    set_num_threads(5);
    const BatchResults shared = batch_by_library(x, dy, w, w, layout);
    for (const auto member :
         {&BatchResults::y, &BatchResults::dx, &BatchResults::variance, &BatchResults::dw}) {
      EXPECT_EQ(storage_of(alone.*member), storage_of(shared.*member));
    }
  }
}

TEST_P(Training, AClipRemembersWhereItsGradientIsZero) {
  constexpr float unbounded = std::numeric_limits<float>::infinity();
  Random random(3);
  for (const int64_t count : {0, 1, 37, 512, 1031, 40'003}) {
    for (const float high : {2.0F, unbounded}) {
      const Tensor x = Tensor::empty(count);
      const Tensor dy = Tensor::empty(count);
      const Tensor y = Tensor::empty(count);
      const Tensor dx = Tensor::empty(count);
      random.fill_uniform(dy);
      for (int64_t at = 0; at < count; ++at) {
        const auto value = random.pick<float>({-unbounded, -1, 0, 1, 2, 3, unbounded, NAN});
        x.set(at, value);
        y.set(at, value < 0 ? 0 : value > high ? high : value);
        dx.set(at, value <= 0 || (value >= high && high != unbounded) ? 0 : dy.at(at).as<float>());
      }

      const Tensor mask = Tensor::empty(clip_mask_size(count), DType::uint32);
      clip_into(x, mask, x, 0, high);
      clip_backward_into(dy, dy, mask);
      EXPECT_EQ(storage_of(x), storage_of(y));
      EXPECT_EQ(storage_of(dy), storage_of(dx));
    }
  }
}

TEST(TrainingLayers, RefuseBadArguments) {
  const Tensor x = Tensor::full({2, 3}, 1);
  const Tensor w = Tensor::full(3, 1);
  const BatchResults out(x.shape(), x.dtype());
  const ChannelStatistics<MutableView> batch = {out.mean, out.variance};
  EXPECT_REFUSED(batch_norm_into(out.y, batch, x, Tensor::full(2, 1), w), "scale must have shape");
  EXPECT_REFUSED(batch_norm_into(out.y, batch, x.slice(0, {0, 1}), w, w), "more than one element");
  EXPECT_REFUSED(batch_norm_into(out.y, batch, w, w, w), "[N, C, ...]");
  EXPECT_REFUSED(batch_norm_into(x, batch, x, w, w), "batch_norm: out");
  EXPECT_REFUSED(batch_norm_into(out.y, batch, x, w, w, {.epsilon = -1}), "not be negative");

  const Tensor mask = Tensor::empty(clip_mask_size(6), DType::uint32);
  EXPECT_REFUSED(clip_into(out.y, mask, x, 1, 0), "got 1 and 0");
  EXPECT_REFUSED(clip_into(out.y, mask.slice(0, {0, 1}), x, 0, 1), "mask must have 16 elements");
  EXPECT_REFUSED(clip_backward_into(out.y, x.permute({1, 0}), mask), "dy must be contiguous");
}

}  // namespace
}  // namespace stridewise::testing
