// Each gradient operator, against central differences of its forward operator.

#include <cmath>
#include <numeric>

#include "client.h"

namespace stridewise::ascend {
namespace {

class GradientOperators : public AclnnOperators {
 protected:
  using Forward = std::function<void(aclTensor* x, aclTensor* y)>;
  using Backward = std::function<void(aclTensor* dy, aclTensor* dx)>;

  /// While `backward` runs, `input` and `output` are those of the last forward call.
  void differentiate(const Array& at, const Sizes& y_shape, const Forward& forward,
                     const Backward& backward) {
    // Less than any input's distance from a kink, or from another input.
    constexpr double step = 1.0 / 128;
    const Array dy = shuffled(y_shape);
    const auto loss = [&](size_t element, double change) {
      input = at;
      input.values[element] += change;
      output = {y_shape, {}, at.type, at.format};
      forward(in(input), kept(output));
      return std::inner_product(dy.values.begin(), dy.values.end(), output.values.begin(), 0.0);
    };

    loss(0, 0);
    Array dx = at.with({});
    backward(in(output.with(dy.values)), kept(dx));
    for (size_t element = 0; element < at.values.size() && !HasFailure(); ++element) {
      const double slope = (loss(element, step) - loss(element, -step)) / (2 * step);
      EXPECT_NEAR(dx.values[element], slope, 3e-3 * std::max(std::abs(slope), 1.0)) << element;
    }
  }

  const Array line = shuffled({1, 2, 4});
  const Array image = shuffled({1, 2, 3, 4});
  const Array volume = shuffled({1, 1, 2, 3, 3});

  Array input;
  Array output;
};

INSTANTIATE_TEST_SUITE_P(Layouts, GradientOperators, testing::Bool());

// `forward` may name the tensors x and y, and `backward` dy and dx.
#define DIFFERENTIATES(at, y_shape, forward, backward)                      \
  {                                                                         \
    SCOPED_TRACE(#backward);                                                \
    differentiate(                                                          \
        at, y_shape, [&](aclTensor* x, aclTensor* y) { COMPUTES forward; }, \
        [&](aclTensor* dy, aclTensor* dx) { COMPUTES backward; });          \
  }

template <class... Size>
Sizes sizes(Size... each) {
  return {each...};
}

TEST_P(GradientOperators, Activations) {
  const Array at = {{2, 5}, {-4.1, -2.5, -0.7, -0.1, 0.2, 0.6, 1.3, 2.6, 3.4, 5}};
  const Sizes same = at.shape;
  DIFFERENTIATES(at, same, (Threshold, x, number(0.5), number(7), y),
                 (ThresholdBackward, dy, in(input), number(0.5), dx));
  DIFFERENTIATES(at, same, (GeluV2, x, 0, y), (GeluBackwardV2, dy, in(input), "none", dx));
  DIFFERENTIATES(at, same, (GeluV2, x, 1, y), (GeluBackwardV2, dy, in(input), "tanh", dx));
  DIFFERENTIATES(at, same, (Gelu, x, y), (GeluBackward, dy, in(input), dx));
  DIFFERENTIATES(at, same, (LeakyRelu, x, number(0.25), y),
                 (LeakyReluBackward, dy, in(input), number(0.25), false, dx));
  DIFFERENTIATES(at, same, (Sigmoid, x, y), (SigmoidBackward, dy, in(output), dx));
  DIFFERENTIATES(at, same, (Tanh, x, y), (TanhBackward, dy, in(output), dx));
  DIFFERENTIATES(at, same, (Silu, x, y), (SiluBackward, dy, in(input), dx));
  DIFFERENTIATES(at, same, (Mish, x, y), (MishBackward, dy, in(input), dx));
  DIFFERENTIATES(at, same, (Hardsigmoid, x, y), (HardsigmoidBackward, dy, in(input), dx));
  DIFFERENTIATES(at, same, (Hardswish, x, y), (HardswishBackward, dy, in(input), dx));
  DIFFERENTIATES(at, same, (Clamp, x, number(-1), number(2), y),
                 (HardtanhBackward, dy, in(input), number(-1), number(2), dx));
  DIFFERENTIATES(at, same, (Softplus, x, number(2), number(6), y),
                 (SoftplusBackward, dy, in(input), number(2), number(6), dx));
  for (const bool is_result : {false, true}) {
    DIFFERENTIATES(at, same, (Elu, x, number(1.5), number(2), number(0.5), y),
                   (EluBackward, dy, number(1.5), number(2), number(0.5), is_result,
                    in(is_result ? output : input), dx));
  }
  DIFFERENTIATES(at, same, (Softmax, x, 1, y), (SoftmaxBackward, dy, in(output), 1, dx));
  DIFFERENTIATES(at, same, (LogSoftmax, x, 0, y), (LogSoftmaxBackward, dy, in(output), 0, dx));
  DIFFERENTIATES(at, sizes(1, 5), (SwiGlu, x, 0, y), (SwiGluGrad, dy, in(input), 0, dx));
  REFUSES("approximate", GeluBackwardV2, in(at), in(at), "fast", blank(same));
}

TEST_P(GradientOperators, Prelu) {
  const Array slopes = {{2}, {0.25, -2}};
  Array unused = slopes;
  DIFFERENTIATES(line, line.shape, (Prelu, x, in(slopes), y),
                 (PreluBackward, dy, in(line), in(slopes), dx, kept(unused)));
  unused = line;
  DIFFERENTIATES(slopes, line.shape, (Prelu, in(line), x, y),
                 (PreluBackward, dy, in(line), in(slopes), kept(unused), dx));
}

TEST_P(GradientOperators, Pads) {
#define PAD(Op, at, y_shape, pads) \
  DIFFERENTIATES(at, y_shape, (Op, x, list(pads), y), (Op##Backward, dy, in(at), list(pads), dx))
  PAD(ReflectionPad1d, line, sizes(1, 2, 7), sizes(2, 1));
  PAD(ReplicationPad1d, line, sizes(1, 2, 7), sizes(2, 1));
  PAD(ReflectionPad2d, image, sizes(1, 2, 4, 7), sizes(2, 1, 0, 1));
  PAD(ReplicationPad2d, image, sizes(1, 2, 4, 5), sizes(2, -1, 0, 1));
  PAD(CircularPad2d, image, sizes(1, 2, 4, 7), sizes(2, 1, 0, 1));
  PAD(ReflectionPad3d, volume, sizes(1, 1, 3, 4, 5), sizes(2, 0, 0, 1, 1, 0));
  PAD(ReplicationPad3d, volume, sizes(1, 1, 3, 4, 5), sizes(2, 0, 0, 1, 1, 0));
  PAD(CircularPad3d, volume, sizes(1, 1, 3, 4, 5), sizes(2, 0, 0, 1, 1, 0));
}

TEST_P(GradientOperators, AveragePools) {
  for (const bool counts : {false, true}) {
    DIFFERENTIATES(image, sizes(1, 2, 2, 3),
                   (AvgPool2d, x, list({3}), list({2}), list({1}), true, counts, 0, 0, y),
                   (AvgPool2dBackward, dy, in(image), list({3}), list({2}), list({1}), true, counts,
                    0, 0, dx));
  }
  DIFFERENTIATES(
      volume, sizes(1, 1, 1, 2, 2),
      (AvgPool3d, x, list({2}), list({1}), list({0}), false, true, 3, y),
      (AvgPool3dBackward, dy, in(volume), list({2}), list({1}), list({0}), false, true, 3, dx));
  DIFFERENTIATES(image, sizes(1, 2, 2, 3), (AdaptiveAvgPool2d, x, list({2, 3}), y),
                 (AdaptiveAvgPool2dBackward, dy, in(image), dx));
  DIFFERENTIATES(volume, sizes(1, 1, 1, 2, 2), (AdaptiveAvgPool3d, x, list({1, 2, 2}), y),
                 (AdaptiveAvgPool3dBackward, dy, in(volume), dx));
}

TEST_P(GradientOperators, MaxPools) {
#define WINDOW list({2}), list({1}), list({0}), list({1}), false
  Array found = {{1, 2, 2, 3}, {}, ACL_INT32};
  DIFFERENTIATES(image, found.shape, (MaxPool2dWithIndices, x, WINDOW, y, kept(found)),
                 (MaxPool2dWithIndicesBackward, dy, in(image), in(found), WINDOW, dx));
  found = {{1, 2, 4, 64}, {}, ACL_INT8};
  DIFFERENTIATES(image, sizes(1, 2, 2, 3), (MaxPool2dWithMask, x, WINDOW, y, kept(found)),
                 (MaxPool2dWithMaskBackward, dy, in(image), in(found), WINDOW, dx));
  found = {{1, 1, 1, 2, 2}, {}, ACL_INT32};
  DIFFERENTIATES(volume, found.shape, (MaxPool3dWithArgmax, x, WINDOW, y, kept(found)),
                 (MaxPool3dWithArgmaxBackward, dy, in(volume), in(found), WINDOW, dx));
  found = {{1, 2, 2, 3}, {}, ACL_INT64};
  DIFFERENTIATES(image, found.shape, (AdaptiveMaxPool2d, x, list({2, 3}), y, kept(found)),
                 (AdaptiveMaxPool2dBackward, dy, in(image), in(found), dx));
}

TEST_P(GradientOperators, Resizing) {
  const Sizes larger = {1, 2, 5, 6};
  DIFFERENTIATES(image, larger, (UpsampleNearest2d, x, list({5, 6}), y),
                 (UpsampleNearest2dBackward, dy, list({5, 6}), list(image.shape), 0, 0, dx));
  DIFFERENTIATES(
      image, larger, (UpsampleBilinear2d, x, list({5, 6}), false, 0, 0, y),
      (UpsampleBilinear2dBackward, dy, list({5, 6}), list(image.shape), false, 0, 0, dx));
  DIFFERENTIATES(
      image, larger, (UpsampleBilinear2d, x, list({5, 6}), true, 0, 0, y),
      (UpsampleBilinear2dBackwardV2, dy, list({5, 6}), list(image.shape), true, 0, 0, dx));
}

TEST_P(GradientOperators, Convolutions) {
  const Array w = shuffled({2, 2, 2, 2});
  const Array b = shuffled({2});
  for (const bool transposed : {false, true}) {
#define GEOMETRY list({2, 1}), list({1, 0}), list({1}), transposed, list({1, 0}), 1
    const Sizes shape = transposed ? sizes(1, 2, 5, 5) : sizes(1, 2, 2, 3);
    const auto mask = [&](int wanted) { return flags({wanted == 0, wanted == 1, wanted == 2}); };
    DIFFERENTIATES(image, shape, (Convolution, x, in(w), in(b), GEOMETRY, y, 0),
                   (ConvolutionBackward, dy, in(image), in(w), nullptr, GEOMETRY, mask(0), 0, dx,
                    nullptr, nullptr));
    DIFFERENTIATES(w, shape, (Convolution, in(image), x, in(b), GEOMETRY, y, 0),
                   (ConvolutionBackward, dy, in(image), in(w), nullptr, GEOMETRY, mask(1), 0,
                    nullptr, dx, nullptr));
    DIFFERENTIATES(b, shape, (Convolution, in(image), in(w), x, GEOMETRY, y, 0),
                   (ConvolutionBackward, dy, in(image), in(w), nullptr, GEOMETRY, mask(2), 0,
                    nullptr, nullptr, dx));
  }
}

TEST_P(GradientOperators, TimeFirstConvolutionAndColumns) {
  // y[t] = 10 x[t] + 100 x[t + 1]
  COMPUTES(ConvTbcBackward, in({{2, 1, 1}, {1, 2}}), in({{3, 1, 1}, {3, 4, 5}}),
           in({{2, 1, 1}, {10, 100}}), in({{1}, {0}}), 0, 0, out({{3, 1, 1}, {10, 120, 200}}),
           out({{2, 1, 1}, {11, 14}}), out({{1}, {3}}));
  DIFFERENTIATES(image, sizes(1, 8, 6),
                 (Im2col, x, list({2, 2}), list({1, 1}), list({1, 0}), list({2, 1}), y),
                 (Im2colBackward, dy, list({3, 4}), list({2, 2}), list({1, 1}), list({1, 0}),
                  list({2, 1}), dx));
}

TEST_P(GradientOperators, BatchNorm) {
  const Array at = shuffled({2, 2, 3});
  const Array gamma = {{2}, {0.5, -2}};
  const Array running = {{2}, {1, 2}};
  for (const bool training : {true, false}) {
    Array mean = gamma;
    Array variance = gamma;
    const auto moving = [&] { return training ? nullptr : in(running); };
    const auto saved = [&](Array& array) { return training ? kept(array) : nullptr; };
#define STATISTICS moving(), moving(), in(mean), in(variance), training, 1e-5
#define FORWARD moving(), moving(), training, 0.1, 1e-5, y, saved(mean), saved(variance)
    DIFFERENTIATES(at, at.shape, (BatchNorm, x, in(gamma), in(gamma), FORWARD),
                   (BatchNormBackward, dy, in(at), in(gamma), STATISTICS,
                    flags({true, false, false}), dx, nullptr, nullptr));
    DIFFERENTIATES(gamma, at.shape, (BatchNorm, in(at), x, in(gamma), FORWARD),
                   (BatchNormBackward, dy, in(at), in(gamma), STATISTICS,
                    flags({false, true, false}), nullptr, dx, nullptr));
    DIFFERENTIATES(gamma, at.shape, (BatchNorm, in(at), in(gamma), x, FORWARD),
                   (BatchNormBackward, dy, in(at), in(gamma), STATISTICS,
                    flags({false, false, true}), nullptr, nullptr, dx));
  }
}

TEST_P(GradientOperators, OtherNormalisations) {
  const Array gamma = shuffled({4});
  Array mean = {{1, 2, 1}};
  Array rstd = mean;
  DIFFERENTIATES(line, line.shape,
                 (LayerNorm, x, list({4}), in(gamma), nullptr, 1e-5, y, kept(mean), kept(rstd)),
                 (LayerNormBackward, dy, in(line), list({4}), in(mean), in(rstd), in(gamma),
                  nullptr, flags({true, false, false}), dx, nullptr, nullptr));
  DIFFERENTIATES(gamma, line.shape,
                 (LayerNorm, in(line), list({4}), x, nullptr, 1e-5, y, kept(mean), kept(rstd)),
                 (LayerNormBackward, dy, in(line), list({4}), in(mean), in(rstd), in(gamma),
                  nullptr, flags({false, true, false}), nullptr, dx, nullptr));

  Array unused = gamma;
  DIFFERENTIATES(line, line.shape, (RmsNorm, x, in(gamma), 1e-5, y, kept(rstd)),
                 (RmsNormGrad, dy, in(line), in(rstd), in(gamma), dx, kept(unused)));
  unused = line;
  DIFFERENTIATES(gamma, line.shape, (RmsNorm, in(line), x, 1e-5, y, kept(rstd)),
                 (RmsNormGrad, dy, in(line), in(rstd), in(gamma), kept(unused), dx));

  const Array at = shuffled({2, 4, 2});
  mean = rstd = {{2, 2}};
  DIFFERENTIATES(at, at.shape,
                 (GroupNorm, x, in(gamma), nullptr, 2, 4, 2, 2, 1e-5, y, kept(mean), kept(rstd)),
                 (GroupNormBackward, dy, in(at), in(mean), in(rstd), in(gamma), 2, 4, 2, 2,
                  flags({true, false, false}), dx, nullptr, nullptr));
  DIFFERENTIATES(gamma, at.shape,
                 (GroupNorm, in(at), x, nullptr, 2, 4, 2, 2, 1e-5, y, kept(mean), kept(rstd)),
                 (GroupNormBackward, dy, in(at), in(mean), in(rstd), in(gamma), 2, 4, 2, 2,
                  flags({false, true, false}), nullptr, dx, nullptr));
}

}  // namespace
}  // namespace stridewise::ascend
