// The promise for each output: it is within 1e-4 of its own conv(|x|, |w|) + |bias|, a window of
// zeros gives exactly the bias, and no image affects another.

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "core/fail.h"
#include "core/shape.h"
#include "ops/conv/reference.h"
#include "ops/conv/winograd/cases.h"
#include "ops/conv/winograd/float.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

constexpr double promised_share = 1e-4;

struct Layer {
  Dims x;
  Dims w;
  ConvOptions options;
};

// Whole vectors of channels and ragged ones, short segments, dilation, groups, and each rank.
const std::vector<Layer>& layers() {
  static const std::vector<Layer> all = {
      {{2, 32, 90}, {8, 32, 3}, {.pads = 1}},
      {{1, 21, 120}, {5, 21, 7}, {.pads = 9, .dilations = 3}},
      {{1, 16, 100}, {6, 16, 11}, {.strides = 2, .pads = 5}},
      {{1, 32, 17, 19}, {9, 32, 3, 3}, {.pads = 1}},
      {{1, 3, 29, 30}, {8, 3, 7, 7}, {.strides = 2, .pads = 3}},
      {{1, 26, 14, 15}, {8, 13, 3, 3}, {.pads = 2, .dilations = 2, .groups = 2}},
      {{1, 16, 12, 13}, {4, 16, 5, 5}, {.pads = 2, .pad_mode = PadMode::reflect}},
      {{1, 16, 7, 8, 7}, {4, 16, 3, 3, 3}, {.pads = 1}},
  };
  return all;
}

enum class Hazard : uint8_t { outliers_in_one, outliers_in_all, step, sparse, holes, not_finite };
constexpr Hazard hazards[] = {Hazard::outliers_in_one, Hazard::outliers_in_all, Hazard::step,
                              Hazard::sparse,          Hazard::holes,           Hazard::not_finite};

Tensor magnitudes(const View& view) {
  Tensor result = copy(view);
  auto* first = reinterpret_cast<float*>(result.storage().data());
  std::for_each(first, first + result.size(), [](float& value) { value = std::abs(value); });
  return result;
}

// What each output should be, and how far off it may be.
class Promise {
 public:
  Promise(const View& x, const View& w, const View& bias, const ConvOptions& options)
      : expected_(to_vector<double>(reference_conv(x, w, bias, options))),
        products_(to_vector<double>(reference_conv(magnitudes(x), magnitudes(w), {}, options))),
        scales_(to_vector<double>(
            reference_conv(magnitudes(x), magnitudes(w), magnitudes(bias), options))) {}

  ::testing::AssertionResult is_kept_by(const View& out) const {
    const std::vector<float> actual = to_vector<float>(out);
    for (size_t index = 0; index < actual.size(); ++index) {
      const double value = actual[index];
      const double wanted = expected_[index];
      const double allowed = products_[index] == 0 ? 0 : promised_share * scales_[index];
      const bool holds = std::isfinite(wanted) ? std::abs(value - wanted) <= allowed
                         : std::isnan(wanted)  ? std::isnan(value)
                                               : value == wanted;
      if (!holds) {
        return ::testing::AssertionFailure() << "output " << index << " is " << value << " for "
                                             << wanted << ", on a scale of " << scales_[index];
      }
    }
    return ::testing::AssertionSuccess();
  }

 private:
  std::vector<double> expected_;
  std::vector<double> products_;
  std::vector<double> scales_;
};

class WinogradPromise : public OnEveryIsa {
 protected:
  Tensor normal(const Dims& shape) {
    Tensor tensor = Tensor::empty(shape);
    std::generate_n(static_cast<float*>(tensor.data()), tensor.size(),
                    [&] { return std::normal_distribution<float>()(engine_); });
    return tensor;
  }

  static Tensor laid_out(const View& values, Layout layout) {
    Tensor tensor = Tensor::empty(values.shape(), values.dtype(), layout);
    copy_into(tensor, values);
    return tensor;
  }

  static void scale(const MutableView& part, double factor) {
    for_each_index(part.shape(), [&](const Dims& index) {
      part.set(index, part.at(index).as<double>() * factor);
    });
  }

  // Up to `most` neighbours along each spatial axis, and all channels.
  Tensor region(Tensor x, int64_t most) {
    for (int axis = 2; axis < x.rank(); ++axis) {
      const int64_t start = random_.between(0, x.shape()[axis] - 1);
      x = x.slice(axis, {start, start + random_.between((most + 1) / 2, most)});
    }
    return x;
  }

  Tensor one_channel(const Tensor& x) {
    const int64_t channel = random_.between(0, x.shape()[1] - 1);
    return x.slice(1, {channel, channel + 1});
  }

  // Small factors matter most, since they bring tiles near to the guard's limits.
  double factor() { return random_.pick({4.0, 12.0, 40.0, 150.0, 1e3, 1e5, 1e12}); }

  Tensor input_with(Hazard hazard, const Dims& shape) {
    Tensor x = normal(shape);
    auto* const values = static_cast<float*>(x.data());
    if (hazard == Hazard::sparse) {
      const auto kept = random_.pick<int64_t>({3, 8, 20, 60, 400});
      std::for_each(values, values + x.size(),
                    [&](float& value) { value = random_.one_in(kept) ? value : 0; });
    }
    for (int spot = 0; spot < 2; ++spot) {
      switch (hazard) {
        case Hazard::outliers_in_one:
          scale(one_channel(region(x, 1)), factor());
          break;
        case Hazard::outliers_in_all:
          scale(region(x, 1), factor());
          break;
        case Hazard::step:
          scale(region(x, x.shape().back() / 2), spot == 0 ? factor() : 1 / factor());
          break;
        case Hazard::holes:
          scale(region(x, x.rank() == 3 ? 30 : 9), 0);
          break;
        case Hazard::not_finite:
          scale(one_channel(region(x, 1)), random_.pick({HUGE_VAL, std::nan("")}));
          break;
        case Hazard::sparse:
          break;
      }
    }
    return x;
  }

  // Returns the share of tiles that were refused.
  static double check_every_scheme(const View& x, const View& w, const View& bias,
                                   const ConvOptions& options) {
    const Promise promise(x, w, bias, options);
    double refused = 0;
    double runs = 0;
    for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
      EveryScheme every(laid_out(x, layout), w, bias, options);
      for (const WinogradScheme& scheme : every.schemes()) {
        EXPECT_TRUE(promise.is_kept_by(every.run(scheme))) << every.name() << ", " << describe(x);
        refused += every.refused_share();
        ++runs;
      }
    }
    return refused / runs;
  }

  // Has the cost model choose, and says what it chose and why.
  static std::string choice_for(const Dims& shape, const View& w, const ConvOptions& options) {
    const ConvLayer layer(w, {}, options);
    const ConvSpecs specs = {TensorSpec::dense(w.dtype(), shape),
                             TensorSpec::dense(w.dtype(), layer.output_shape(shape))};
    return concatenate(layer.plan(specs)->name(), ": ", layer.reason(specs));
  }

  Random& random() { return random_; }

 private:
  Random random_{1};
  std::mt19937 engine_{1};
};
INSTANTIATE_ON_EVERY_ISA(WinogradPromise);

TEST_P(WinogradPromise, HoldsForEveryHazardLayoutRankAndTile) {
  for (const Hazard hazard : hazards) {
    SCOPED_TRACE(concatenate("hazard ", static_cast<int>(hazard)));
    double refused = 0;
    for (const auto& [x, w, options] : layers()) {
      const Tensor bias = random().one_in(3) ? normal(w[0]) : Tensor::full(w[0], 0);
      refused += check_every_scheme(input_with(hazard, x), normal(w), bias, options);
    }

    // Both the transforms and the repairs have been put to the test.
    EXPECT_GT(refused, 0);
    EXPECT_LT(refused, 0.9 * static_cast<double>(layers().size()));
  }
}

TEST_P(WinogradPromise, HoldsWhereChannelsAndFiltersHaveScalesOfTheirOwn) {
  const Layer& layer = layers()[3];
  for (const Hazard hazard : hazards) {
    const Tensor x = input_with(hazard, layer.x);
    const Tensor w = normal(layer.w);
    for (int64_t channel = 0; channel < layer.x[1]; ++channel) {
      const double unit = std::exp2(random().between(-12, 12));
      scale(x.slice(1, {channel, channel + 1}), unit);
      scale(w.slice(1, {channel, channel + 1}), 1 / unit);
    }
    for (int64_t filter = 0; filter < layer.w[0]; ++filter) {
      scale(w.slice(0, {filter, filter + 1}), std::exp2(random().between(-3, 3)));
    }
    check_every_scheme(x, w, Tensor::full(layer.w[0], 0), layer.options);
  }
}

TEST_P(WinogradPromise, HoldsWhereOneFilterMasksSomeChannels) {
  const Layer& layer = layers()[3];
  const Tensor w = normal(layer.w);
  scale(w.slice(0, {.stop = 1}).slice(1, {.stop = 8}).slice(2, {.start = 1}), 0);
  for (const Hazard hazard : hazards) {
    const Tensor x = normal(layer.x);
    const Tensor masked = x.slice(1, {.stop = 8});
    copy_into(masked, input_with(hazard, masked.shape()));
    scale(masked, factor());
    check_every_scheme(x, w, Tensor::full(layer.w[0], 0), layer.options);
  }
}

TEST_P(WinogradPromise, HoldsAtTheEndsOfTheRange) {
  const Layer& layer = layers()[3];
  for (const auto& [x_unit, w_unit] :
       {std::pair(0x1p125, 0x1p-10), {0x1p-135, 0x1p18}, {0x1p102, 0x1p16}, {0x1p-55, 0x1p-65}}) {
    const Tensor x = input_with(Hazard::holes, layer.x);
    const Tensor w = normal(layer.w);
    scale(x, x_unit);
    scale(w, w_unit);
    check_every_scheme(x, w, Tensor::full(layer.w[0], 0), layer.options);
  }
}

TEST_P(WinogradPromise, RefusesNoTileOfOrdinaryData) {
  const Tensor x = normal({1, 64, 14, 14});
  EXPECT_EQ(check_every_scheme(x, normal({4, 64, 3, 3}), normal(4), {.pads = 1}), 0);

  auto* const values = static_cast<float*>(x.data());
  std::for_each(values, values + x.size(), [](float& value) { value = std::max(value, 0.0F); });
  EXPECT_EQ(check_every_scheme(x, normal({4, 64, 3, 3}), normal(4), {.pads = 1}), 0);
}

TEST_P(WinogradPromise, NeitherThreadsNorOtherImagesChangeABit) {
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    const Tensor x = laid_out(input_with(Hazard::step, {2, 16, 11, 50}), layout);
    const Tensor spoiled = copy(x);
    spoiled.set({0, 3, 5, 5}, std::nan(""));
    spoiled.set({0, 1, 10, 49}, 1e30);

    const Tensor w = normal({40, 16, 3, 3});
    EveryScheme clean(x, w, {}, {.pads = 1});
    EveryScheme beside_nan(spoiled, w, {}, {.pads = 1});
    for (const WinogradScheme& scheme : clean.schemes()) {
      const Tensor first = copy(clean.run(scheme, 1));
      EXPECT_TRUE(storage_of(copy(clean.run(scheme, 7))) == storage_of(first)) << clean.name();
      EXPECT_EQ(to_vector<float>(beside_nan.run(scheme, 3).slice(0, {.start = 1})),
                to_vector<float>(first.slice(0, {.start = 1})));
    }
  }
}

TEST_P(WinogradPromise, RepairsServeDeepSumsManyFiltersAndTheWholeEpilogue) {
  for (const DType dtype : {DType::float32, DType::float16}) {
    const auto typed = [&](const View& values) {
      Tensor tensor = Tensor::empty(values.shape(), dtype);
      for_each_index(values.shape(), [&](const Dims& at) { tensor.set(at, values.at(at)); });
      return tensor;
    };
    const Tensor x = typed(input_with(Hazard::holes, {1, 80, 12, 13}));
    const Tensor w = typed(normal({150, 80, 3, 3}));
    const Tensor bias = typed(normal(150));
    const Tensor residual = typed(normal({1, 150, 12, 13}));
    const ConvOptions options = {.pads = 1, .activation = Activation::clip(-20, 30)};

    ASSERT_THAT(choice_for(x.shape(), w, options), ::testing::StartsWith("winograd"));
    EXPECT_TRUE(is_close(Conv(w, bias, options)(x, residual),
                         reference_conv(x, w, bias, options, residual),
                         dtype == DType::float32 ? 1e-5 : 0x1p-11));
  }
}

// Channels-last tiles are read and written where they lie, unless they cross a border.
TEST_P(WinogradPromise, RepairsAndTransformsFinishTheOutputInPlace) {
  const Layer cases[] = {
      {{2, 32, 211}, {32, 32, 7}, {.pads = 9, .dilations = 3}},
      {{1, 32, 150}, {32, 16, 5}, {.strides = 2, .pads = 2, .groups = 2}},
      {{1, 80, 21, 19}, {144, 80, 3, 3}, {.pads = 1}},
      {{2, 16, 20, 23}, {20, 16, 3, 3}, {.pads = 2, .dilations = 2, .pad_mode = PadMode::wrap}}};
  for (auto [shape, w_shape, options] : cases) {
    options.activation = Activation::clip(-20, 30);
    const Tensor x = laid_out(input_with(Hazard::holes, shape), Layout::channels_last);
    const Tensor w = normal(w_shape);
    const Tensor bias = normal(w_shape[0]);
    const ConvLayer layer(w, bias, options, WeightUse::repeated, &winograd);
    const Tensor residual = laid_out(normal(layer.output_shape(shape)), Layout::channels_last);
    const Tensor out = Tensor::empty(residual.shape(), DType::float32, Layout::channels_last);
    layer.run(out, x, residual);
    EXPECT_TRUE(is_close(out, reference_conv(x, w, bias, options, residual), 1e-5)) << describe(x);
  }
}

TEST_P(WinogradPromise, WeightsThatAreNotLearnedGetPlainSums) {
  const auto choice_after = [&](const std::function<void(const Tensor&)>& change) {
    const Tensor w = normal({32, 32, 3, 3});
    change(w);
    return choice_for({1, 32, 40, 40}, w, {.pads = 1});
  };
  const auto each_weight = [](float (*function)(float)) {
    return [=](const Tensor& w) {
      auto* const first = static_cast<float*>(w.data());
      std::transform(first, first + w.size(), first, function);
    };
  };
  const auto is_direct_because = [](const char* reason) {
    return ::testing::AllOf(::testing::StartsWith("direct"), ::testing::HasSubstr(reason));
  };

  EXPECT_THAT(choice_after(each_weight([](float w) { return std::round(9 * w); })),
              is_direct_because("whole numbers"));
  EXPECT_THAT(choice_after(each_weight([](float w) { return -std::abs(w); })),
              is_direct_because("one sign"));
  EXPECT_THAT(choice_after(each_weight([](float w) { return std::abs(w) < 0.7F ? 0 : w; })),
              is_direct_because("much of a filter is zero"));
  EXPECT_THAT(choice_after(each_weight([](float w) { return w * 0x1p-110F; })),
              is_direct_because("subnormal"));
  EXPECT_THAT(choice_after([](const Tensor& w) {
                w.set({5, 6, 0, 1}, std::nan(""));
              }),
              is_direct_because("not finite"));
  EXPECT_THAT(choice_after([](const Tensor& w) {
                scale(w.slice(0, {3, 4}), 1e-39);
              }),
              is_direct_because("subnormal"));
  for (const double mask : {0.0, 1e-5}) {
    const auto mask_one_tap = [&](const Tensor& w) {
      scale(w.slice(0, {7, 8}).slice(2, {2, 3}).slice(3, {0, 1}), mask);
    };
    EXPECT_THAT(choice_after(mask_one_tap), is_direct_because("zero throughout"));
  }

  // Training leaves dead filters and channels behind.
  const auto kill_some = [](const Tensor& w) {
    scale(w.slice(1, {.stop = 14}), 1e-9);
    scale(w.slice(0, {.stop = 3}), 0);
    copy_into(w.slice(0, {3, 9}), Tensor::full({}, 1e-14).broadcast_to({6, 32, 3, 3}));
  };
  EXPECT_THAT(choice_after(kill_some), ::testing::StartsWith("winograd"));
}

TEST_P(WinogradPromise, ALayerOfZerosGivesExactlyItsBias) {
  for (const auto& [x, w, options] : layers()) {
    const Tensor input = input_with(random().pick({Hazard::step, Hazard::not_finite}), x);
    check_every_scheme(input, Tensor::full(w, 0), normal(w[0]), options);
  }
  EXPECT_THAT(choice_for({1, 32, 40, 40}, Tensor::full({32, 32, 3, 3}, 0), {.pads = 1}),
              ::testing::StartsWith("winograd"));
}

TEST_P(WinogradPromise, LaterSamplesLeaveACausalLayersEarlierOutputsAlone) {
  const auto check = [&](const Dims& shape, int64_t kept, const auto& layer) {
    const Tensor x = normal(shape);
    const Tensor before = layer(x);
    const Tensor later = x.slice(2, {.start = shape[2] / 2 + 1});
    copy_into(later, normal(later.shape()));
    EXPECT_EQ(to_vector<float>(layer(x).slice(2, {.stop = kept})),
              to_vector<float>(before.slice(2, {.stop = kept})));
  };
  check({1, 64, 400}, 201, Conv(normal({64, 64, 3}), {}, {.pads = {{2, 0}}}));
  check({1, 64, 400}, 201, Conv(normal({64, 64, 3}), {}, {.pads = 4, .dilations = 2}));
  check({1, 64, 400}, 100, Conv(normal({64, 64, 8}), {}, {.strides = 2, .pads = {{6, 0}}}));
  check({1, 64, 400}, 402,
        ConvTranspose(normal({64, 64, 8}), {}, {.strides = 2, .pads = {{0, 6}}}));

  // The other axis keeps its transform.
  const Tensor w = normal({64, 64, 3, 3});
  const ConvOptions options = {.pads = {{2, 0}, {1, 1}}};
  check({1, 64, 24, 40}, 13, Conv(w, {}, options));
  EXPECT_THAT(choice_for({1, 64, 24, 40}, w, options), ::testing::StartsWith("winograd/1x"));
}

}  // namespace
}  // namespace stridewise::testing
