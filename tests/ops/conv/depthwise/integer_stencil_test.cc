// The integer stencil reads and writes where tensors lie, up to the pages around them.

#include "ops/conv/depthwise/integer_stencil.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/shape.h"
#include "kernels/depthwise/integer_stencil.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "runtime/parallel.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

// Channels last, and now and then only some of a wider tensor's.
GuardedView guarded_map(Random& random, const Dims& shape, DType dtype) {
  Dims wider = shape;
  wider[1] += random.one_in(4) ? random.between(1, 20) : 0;
  const GuardedBytes storage(byte_count(wider, dtype), random.one_in(2));
  const MutableView whole(storage.bytes(), dtype, wider,
                          dense_strides(wider, Layout::channels_last));
  std::ranges::generate(storage.bytes(),
                        [&] { return static_cast<std::byte>(random.between(0, 255)); });
  return {whole.slice(1, {.start = wider[1] - shape[1]}), storage};
}

// Scales are powers of two, so the right code is beyond doubt.
ConvOptions random_options(Random& random, int64_t channels, int64_t side, DType input) {
  const auto padding = [&] {
    return Padding{random.between(0, side / 2), random.between(0, side / 2)};
  };
  ConvOptions options = {.strides = {random.between(1, 2), random.between(1, 2)},
                         .pads = {padding(), padding()},
                         .groups = channels};
  options.activation = random.pick<Activation>({{}, Activation::relu(), Activation::clip(-90, 72)});

  Quantization& rule = options.quantization;
  rule.x_zero_point = random.element(input).as<int32_t>();
  if (random.one_in(4)) {
    rule.x_padding = random.element(input).as<int32_t>();
  }
  while (std::ssize(rule.w_scales) < channels) {
    rule.w_scales.push_back(std::ldexp(1.0F, -static_cast<int>(random.between(7, 10))));
  }
  rule.y_scale = 1;
  rule.y_dtype = random.pick({DType::int8, DType::uint8});
  rule.y_zero_point = random.element(rule.y_dtype).as<int32_t>();
  return options;
}

Tensor expected_codes(const View& x, const View& w, const View& bias, const ConvOptions& options) {
  const Quantization& rule = options.quantization;
  const Tensor sums = reference_conv(
      x, w, bias,
      {.strides = options.strides,
       .pads = options.pads,
       .groups = options.groups,
       .quantization = {.x_zero_point = rule.x_zero_point, .x_padding = rule.x_padding}});
  Tensor codes = Tensor::empty(sums.shape(), rule.y_dtype);
  const double lowest = rule.y_dtype == DType::int8 ? -128 : 0;
  for_each_index(sums.shape(), [&](const Dims& index) {
    const double real =
        activate(options.activation, sums.at(index).as<double>() * rule.w_scales[index[1]]);
    codes.set(index, std::clamp(std::nearbyint(real) + rule.y_zero_point, lowest, lowest + 255));
  });
  return codes;
}

TEST(IntegerStencil, GivesTheExactCodes) {
  if (kernels::table<kernels::IntegerStencilKernels>().run == nullptr ||
      !active_machine().has_dot_products) {
    GTEST_SKIP() << "it needs AVX-512 VNNI";
  }

  Random random(3);
  for (int trial = 0; trial < 400 && !HasFailure(); ++trial) {
    const int64_t side = random.pick({3, 5});
    const int64_t channels = random.pick<int64_t>(
        {4 * random.between(1, 9), random.between(2, 70), random.between(2, 300), 64, 96, 128});
    const DType dtype = random.pick({DType::int8, DType::uint8});
    const ConvOptions options = random_options(random, channels, side, dtype);
    const auto size = [&](int axis) {
      const int64_t least = side - options.pads[axis].before - options.pads[axis].after;
      return least + random.between(0, random.one_in(4) ? 30 : 8);
    };
    const GuardedView x =
        guarded_map(random, {random.between(1, 2), channels, size(0), size(1)}, dtype);
    const GuardedView w = random.input({channels, 1, side, side}, DType::int8);
    const Tensor bias = Tensor::empty(channels, DType::int32);
    for_each_index(channels,
                   [&](const Dims& index) { bias.set(index, random.between(-9000, 9000)); });
    const Tensor expected = expected_codes(x, w, bias, options);
    const GuardedView out = guarded_map(random, expected.shape(), expected.dtype());

    const ConvLayer layer(w, bias, options, WeightUse::repeated, &integer_stencil_dot);
    SCOPED_TRACE(concatenate("trial ", trial, ", ", x.shape(), " to ", out.shape()));
    const std::vector<std::byte> before = storage_of(out);
    const ThreadLimit limit(static_cast<int>(random.between(1, 3)));
    layer.run(out, x);
    EXPECT_TRUE(wrote_exactly(out, expected, before));
  }
}

}  // namespace
}  // namespace stridewise::testing
