#include <cmath>

#include "core/fail.h"
#include "ops/conv/cases.h"
#include "ops/conv/reference.h"
#include "ops/conv/transposed/layer.h"
#include "support/checks.h"

namespace stridewise::testing {
namespace {

using Spreading = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Spreading);

TEST_P(Spreading, MatchesTheScatteringReference) {
  Random random(7);
  int spread_cases = 0;
  for (int trial = 0; trial < 600 && !HasFailure(); ++trial) {
    const int64_t channels = random.pick({1, 3, 16, 19, 70});
    ConvTransposeOptions options = {.strides = {},
                                    .pads = {},
                                    .groups = channels,
                                    .output_padding = {},
                                    .activation = random_activation(random)};
    Dims input = {random.between(1, 2), channels};
    Dims weight = {channels, 1};
    const int64_t rank = random.between(1, 2);
    for (int axis = 0; axis < rank; ++axis) {
      input.push_back(random.between(1, channels > 3 ? 20 : random.pick({9, 90})));
      weight.push_back(random.between(1, 6));
      options.strides.push_back(random.one_in(4) ? random.between(1, 4) : 2);
      options.output_padding.push_back(random.between(0, 1));
      options.pads.push_back(
          {random.between(0, weight.back() / 2), random.between(-3, (weight.back() - 1) / 2)});
    }

    const GuardedView x = random.input(input, DType::float32);
    const GuardedView w = random.input(weight, DType::float32);
    const GuardedView bias = random.input(channels, DType::float32);
    for (const MutableView& view : {x, w, bias}) {
      random.fill_uniform(view);
    }
    if (random.one_in(8)) {
      const MutableView& spoilt = random.one_in(2) ? x : w;
      spoilt.set(Dims::repeated(x.rank(), 0), random.pick({HUGE_VAL, std::nan("")}));
    }

    const TransposedConvLayer layer(w, bias, options);
    const GuardedView out = random.output(layer.output_shape(input), DType::float32);
    const std::vector<std::byte> before = storage_of(out);
    layer.run(out, x);
    spread_cases += layer.plan({TensorSpec::of(x), TensorSpec::of(out)})->name() == "spread";

    SCOPED_TRACE(concatenate(describe(x), ", w ", weight, ", strides ", options.strides));
    EXPECT_TRUE(is_close(out, reference_conv_transpose(x, w, bias, options),
                         tolerance_for(DType::float32), 0.25));
    EXPECT_TRUE(wrote_exactly(out, copy(out), before));
  }
  EXPECT_GT(spread_cases, 60);
}

}  // namespace
}  // namespace stridewise::testing
