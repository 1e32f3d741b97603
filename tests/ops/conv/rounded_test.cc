// Layers of float32 that are handed bfloat16, or hand it on.

#include <set>
#include <string_view>

#include "core/fail.h"
#include "core/shape.h"
#include "ops/conv/direct/rounded.h"
#include "ops/conv/direct/rounded_planes.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "ops/conv/trimmed.h"
#include "ops/conv/winograd/float.h"
#include "ops/conv/winograd/rounded.h"
#include "runtime/memory.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

Tensor rounded_to(DType dtype, const View& x) {
  Tensor result = Tensor::empty(x.shape(), dtype, Layout::channels_last);
  for_each_index(x.shape(), [&](const Dims& at) { result.set(at, x.at(at).to(DType::bfloat16)); });
  return result;
}

struct RoundedLayer {
  RoundedLayer(Random& random, int64_t groups, int64_t taps)
      : w(Tensor::empty({groups > 1 ? groups : random.pick<int64_t>({32, random.between(1, 150)}),
                         groups > 1 ? 1 : random.between(2, 150), taps, taps})),
        bias(Tensor::empty(w.shape()[0])),
        x(Tensor::empty({random.between(1, 2), groups * w.shape()[1], random.between(taps, 14),
                         random.between(taps, 19)},
                        DType::float32, Layout::channels_last)) {
    for (const Tensor& tensor : {x, w, bias}) {
      random.fill_uniform(tensor);
    }
    options = {
        .strides = random.between(1, 2),
        .pads = random.between(0, taps / 2),
        .groups = groups,
        .activation = random.pick<Activation>({{}, Activation::relu(), {Activation::Kind::silu}}),
        .precision = DType::bfloat16};
  }

  // Nothing if the algorithm does not apply.
  std::optional<Tensor> run(const ConvAlgorithm& algorithm, const View& input, DType dtype,
                            int threads, const float* gate = nullptr) const {
    const ConvLayer layer(w, bias, options, WeightUse::repeated, nullptr,
                          {.is_gated = gate != nullptr});
    const Dims shape = layer.output_shape(x.shape());
    const GuardedBytes storage(byte_count(shape, dtype), true);
    const MutableView out(storage.bytes(), dtype, shape,
                          dense_strides(shape, Layout::channels_last));
    const ConvProblem problem = layer.problem({TensorSpec::of(input), TensorSpec::of(out)});
    if (!algorithm.cost(problem, layer.weights()) || !algorithm.suits(problem, layer.weights())) {
      return std::nullopt;
    }

    const std::unique_ptr<ConvPlan> plan = algorithm.plan(problem, layer.weights(), threads);
    const Buffer scratch(plan->scratch_bytes());
    ConvOperands operands = ConvOperands::of(input, out);
    operands.gate = gate;
    plan->run(operands, scratch.data());
    return copy(out);
  }

  Tensor w;
  Tensor bias;
  Tensor x;
  ConvOptions options;
};

// Winograd may choose other tiles for another type of output.
TEST(RoundedLayers, WriteTheirFloat32ResultsRounded) {
  Random random(1);
  std::set<std::string_view> tested;
  for (int trial = 0; trial < 90 && !HasFailure(); ++trial) {
    const RoundedLayer layer(random, random.one_in(2) ? 1 : random.between(2, 70),
                             random.pick({1, 3, 3, 5}));

    // Mostly zeros, so that they are skipped.
    for (int64_t index = 0; trial % 4 == 0 && index < layer.x.size(); ++index) {
      float& value = static_cast<float*>(layer.x.data())[index];
      value = random.one_in(8) ? value : 0;
    }

    for (const ConvAlgorithm* algorithm : conv_algorithms()) {
      if (const std::optional<Tensor> halves = layer.run(*algorithm, layer.x, DType::bfloat16, 3)) {
        const Tensor floats = *layer.run(*algorithm, layer.x, DType::float32, 1);
        EXPECT_TRUE(is_close(*halves, rounded_to(DType::float32, floats),
                             algorithm == &winograd ? 0x1p-7 : 0, 1))
            << algorithm->name << " in trial " << trial;
        tested.insert(algorithm->name);
      }
    }
  }
  EXPECT_TRUE(tested.contains("winograd") && tested.contains("sliding/channels"));
  EXPECT_EQ(tested.contains("stencil/channels"), active_machine().rounds_activations());
}

// Each region of a trimmed layer decides for itself whether to round its weights.
TEST(RoundedLayers, TakeAnInputThatIsRoundedAlready) {
  Random random(2);
  for (int trial = 0; trial < 40 && !HasFailure(); ++trial) {
    const RoundedLayer layer(random, 1, random.pick({1, 1, 3}));
    const Tensor halves = rounded_to(DType::bfloat16, layer.x);
    for (const ConvAlgorithm* algorithm : conv_algorithms()) {
      if (const std::optional<Tensor> out = layer.run(*algorithm, halves, DType::float32, 2)) {
        const bool rounds_weights = algorithm == &rounded_dot || algorithm == &rounded_tiles ||
                                    algorithm == &rounded_planes;
        const Tensor expected =
            reference_conv(rounded_to(DType::float32, layer.x),
                           rounds_weights ? rounded_to(DType::float32, layer.w) : layer.w,
                           layer.bias, layer.options);
        const double tolerance = algorithm == &rounded_winograd ? 0x1p-7
                                 : algorithm == &trimmed        ? 0x1p-8
                                                                : 1e-4;
        EXPECT_TRUE(is_close(*out, expected, tolerance, 1))
            << algorithm->name << " in trial " << trial;
      }
    }
  }
}

TEST(RoundedLayers, RoundTheProductOfTheirInputAndItsGate) {
  const Machine machine = active_machine();
  if (!machine.has_bfloat16_products) {
    GTEST_SKIP() << "this processor lacks vdpbf16ps";
  }
  Random random(3);
  for (int trial = 0; trial < 30 && !HasFailure(); ++trial) {
    RoundedLayer layer(random, 1, 1);
    layer.options.strides = 1;
    const Tensor gate = Tensor::empty({layer.x.shape()[0], layer.x.shape()[1]});
    random.fill_uniform(gate);
    const Tensor product = copy(layer.x);
    for_each_index(product.shape(), [&](const Dims& at) {
      product.set(at, product.at(at).as<float>() * gate.at({at[0], at[1]}).as<float>());
    });

    const auto out = layer.run(machine.has_tile_products ? rounded_tiles : rounded_dot, layer.x,
                               DType::float32, 2, static_cast<const float*>(gate.data()));
    ASSERT_TRUE(out.has_value());
    EXPECT_TRUE(
        is_close(*out,
                 reference_conv(rounded_to(DType::float32, product),
                                rounded_to(DType::float32, layer.w), layer.bias, layer.options),
                 1e-5, 1));
  }
}

}  // namespace
}  // namespace stridewise::testing
