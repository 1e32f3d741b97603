// Winograd's weight gradient keeps each element within 1e-4 of its own scale, on every scheme.

#include "ops/conv/backward/winograd.h"

#include <cmath>
#include <functional>

#include "core/shape.h"
#include "ops/conv/backward/direct.h"
#include "ops/conv/reference.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

// Changes an element, given its place as `[image, channel, row, column]`.
using Spoiler = std::function<float(float value, const Dims& index)>;

float unspoiled(float value, const Dims& /*index*/) {
  return value;
}

Tensor magnitudes_of(const Tensor& tensor) {
  Tensor result = copy(tensor);
  for (float& value : std::span(static_cast<float*>(result.data()), result.size())) {
    value = std::abs(value);
  }
  return result;
}

class WinogradGradients : public OnEveryIsa {
 protected:
  // Returns the share of elements whose bits are not those of plain sums.
  double check_schemes(const Dims& x_shape, const Dims& w_shape, const ConvOptions& options,
                       const Spoiler& of_x = unspoiled, const Spoiler& of_dy = unspoiled) {
    const ConvGeometry geometry(x_shape, w_shape, options);
    const Tensor x = spoiled(x_shape, of_x);
    const Tensor dy = spoiled(geometry.output_shape(), of_dy);
    const Tensor dw = Tensor::full(w_shape, 0);
    ConvOptions absolute = options;
    absolute.pad_value = std::abs(options.pad_value.as<double>());
    const auto expected = to_vector<double>(*reference_conv_backward(dy, x, dw, options).dw);
    const auto scales = to_vector<double>(
        *reference_conv_backward(magnitudes_of(dy), magnitudes_of(x), dw, absolute).dw);

    const GradientProblem problem(geometry, TensorSpec::of(x), TensorSpec::of(dy),
                                  TensorSpec::of(dw), options);
    const GradientOperands operands = {static_cast<const std::byte*>(x.data()),
                                       static_cast<const std::byte*>(dy.data()), dw};
    DirectGradient(problem, 1).run(operands);
    const std::vector<float> plain = to_vector<float>(dw);

    double count = 0;
    double transformed = 0;
    for_each_gradient_scheme(problem, [&](const GradientScheme& scheme) {
      plan_winograd_gradient(problem, scheme, 2)->run(operands);
      const std::vector<float> actual = to_vector<float>(dw);
      for (size_t index = 0; index < actual.size() && !HasFailure(); ++index, ++count) {
        transformed += actual[index] != plain[index] ? 1 : 0;
        const double error = std::abs(actual[index] - expected[index]);
        EXPECT_TRUE(std::isfinite(expected[index]) ? error <= 1e-4 * scales[index]
                                                   : !std::isfinite(actual[index]))
            << actual[index] << " for " << expected[index] << " at " << index << " with tiles of "
            << to_string(scheme.outputs);
      }
      EXPECT_TRUE(!has_zero_mean_ || is_close(dw, View(expected, w_shape), 1e-5));
    });
    EXPECT_GT(count, 0);
    return transformed / count;
  }

  double check_images(const Spoiler& of_x, const Spoiler& of_dy = unspoiled) {
    has_zero_mean_ = false;
    return check_schemes({2, 12, 40, 40}, {3, 12, 3, 3}, {.pads = 1}, of_x, of_dy);
  }

  Random& random() { return random_; }

 private:
  Tensor spoiled(const Dims& shape, const Spoiler& spoil) {
    Tensor tensor = Tensor::empty(shape, DType::float32,
                                  random_.pick({Layout::row_major, Layout::channels_last}));
    random_.fill_uniform(tensor);
    auto* const values = static_cast<float*>(tensor.data());
    for_each_index(shape, [&](const Dims& index) {
      float& value = values[tensor.offset_of(index)];
      value = spoil(value, index);
    });
    return tensor;
  }

  Random random_{1};
  bool has_zero_mean_ = true;
};
INSTANTIATE_ON_EVERY_ISA(WinogradGradients);

TEST_P(WinogradGradients, TransformsOrdinaryData) {
  EXPECT_GT(check_schemes({2, 20, 19, 23}, {70, 20, 3, 3}, {.pads = 1}), 0.5);
  EXPECT_GT(check_schemes({3, 150, 9, 40}, {5, 150, 1, 3}, {}), 0.5);
  EXPECT_GT(check_schemes({2, 6, 30, 31}, {4, 3, 5, 2},
                          {.pads = {{2, 0}, {-1, 3}}, .groups = 2, .pad_mode = PadMode::reflect}),
            0.5);
  EXPECT_GT(check_schemes({2, 5, 37, 33}, {4, 5, 3, 1}, {.pads = 2, .pad_value = -0.5}), 0.5);
  EXPECT_GT(check_schemes({1, 5, 35, 41}, {4, 5, 3, 3}, {.pads = 2, .dilations = {2, 3}}), 0.5);
  EXPECT_GT(check_schemes({2, 4, 3000}, {4, 4, 7}, {.pads = 9, .dilations = 3}), 0.5);
  EXPECT_GT(check_schemes({1, 3, 10, 11, 13}, {2, 3, 3, 2, 3}, {.pads = 1}), 0.5);
}

TEST_P(WinogradGradients, OnlyTheChannelThatHasAnOutlierGetsPlainSums) {
  for (const float outlier : {1e3F, 1e6F, 1e30F, INFINITY, NAN}) {
    const auto one_pixel = [&](float value, const Dims& index) {
      return index == Dims{1, 4, 39, 17} ? outlier : value;
    };
    EXPECT_GT(check_images(one_pixel), 0.5) << outlier;
  }
}

TEST_P(WinogradGradients, KeepsTheBoundBesideOutliersInBothTensors) {
  for (const float outlier : {10.0F, 30.0F, 100.0F, 300.0F, 1e4F, INFINITY}) {
    check_images(
        [&](float value, const Dims& index) {
          return index[2] == 21 && index[3] == 18 ? outlier : value;
        },
        [&](float value, const Dims& index) {
          return index[2] == 23 && index[3] == 16 ? outlier : value;
        });
  }
}

// The two never meet under some taps, or only faintly, and the errors of all tiles are alike.
TEST_P(WinogradGradients, KeepsTheBoundUnderStripes) {
  for (const float faint : {0.0F, 1e-4F, 1e-3F, 3e-3F, 1e-2F, 3e-2F, 0.1F}) {
    for (const int64_t period : {2, 3, 4, 6}) {
      const auto stripes = [&](float /*value*/, const Dims& index) {
        return (0.7F + 0.01F * static_cast<float>(index[1])) * (index[3] % period == 0 ? 1 : faint);
      };
      check_images(stripes, stripes);
      check_images(stripes, [&](float value, const Dims& index) {
        return stripes(value, {0, index[1], 0, index[3] + period / 2});
      });
    }
  }
}

TEST_P(WinogradGradients, KeepsTheBoundOnSparseAndOnTinyGradients) {
  for (const int64_t rarity : {3, 30, 300}) {
    const auto sparse = [&](float value, const Dims& /*index*/) {
      return random().one_in(rarity) ? value : 0;
    };
    check_images(sparse, sparse);
  }
  for (const float factor : {0.0F, 1e-10F, 1e-25F, 1e25F}) {
    check_images(unspoiled, [&](float value, const Dims& /*index*/) { return value * factor; });
  }
}

}  // namespace
}  // namespace stridewise::testing
