#include "ops/conv/cases.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/conv/arguments.h"
#include "support/checks.h"

namespace stridewise::testing {

Limits varied_limits(Random& random) {
  return random.pick<Limits>({{},
                              {},
                              {.spatial_rank = 1, .size = 70},
                              {.spatial_rank = 3, .size = 4, .pad = 1},
                              {.groups = 80, .channels = 1, .filters = 1},
                              {.groups = 1, .channels = 300, .filters = 90, .size = 4, .pad = 1}});
}

ConvCase random_conv_case(Random& random, const Limits& limits, DType x_type, DType w_type) {
  ConvOptions options = {.strides = {},
                         .pads = {},
                         .dilations = {},
                         .groups = random.between(1, limits.groups),
                         .pad_mode = random.pad_mode(),
                         .pad_value = random.pick({0.0, 0.0, -0.75})};
  const int64_t channels = random.between(1, limits.channels);
  Dims input = {random.between(1, 2), options.groups * channels};
  Dims weight = {options.groups * random.between(1, limits.filters), channels};

  for (int axis = 0; axis < limits.spatial_rank; ++axis) {
    input.push_back(random.between(1, limits.size));
    weight.push_back(random.between(1, limits.kernel));
    options.strides.push_back(random.one_in(2) ? 1 : random.between(1, limits.step));
    options.dilations.push_back(random.one_in(2) ? 1 : random.between(1, limits.step));

    const int64_t span = options.dilations.back() * (weight.back() - 1) + 1;
    const int64_t before = random.one_in(3) ? 0 : random.between(-(input.back() > 2), limits.pad);
    const int64_t after = random.one_in(3) ? 0 : random.between(-(input.back() > 2), limits.pad);
    options.pads.push_back({before, std::max(after, span - input.back() - before)});
  }

  const bool quantized = is_quantized(w_type);
  ConvCase made = {random.input(input, x_type), random.input(weight, w_type),
                   random.input(weight[0], quantized ? DType::int32 : w_type), random.one_in(2),
                   options};
  if (!quantized) {
    for (const MutableView& view : {made.x, made.w, made.bias}) {
      random.fill_uniform(view);
    }
    return made;
  }

  made.options.pad_value = 0;
  made.options.quantization.x_zero_point = random.element(x_type).as<int32_t>();
  for (auto count = random.pick<int64_t>({0, 1, weight[0]}); count > 0; --count) {
    made.options.quantization.w_zero_points.push_back(random.element(w_type).as<int32_t>());
  }
  for (int64_t filter = 0; filter < weight[0]; ++filter) {
    made.bias.set(filter, random.between(-50'000, 50'000));
  }
  return made;
}

Activation random_activation(Random& random) {
  using enum Activation::Kind;
  return random.pick<Activation>({{},
                                  Activation::relu(),
                                  Activation::clip(-0.5, 0.25),
                                  {leaky_relu, 0.125},
                                  {sigmoid},
                                  {tanh},
                                  {silu},
                                  {hard_sigmoid, 0.25, 0.5},
                                  {hard_swish},
                                  {gelu}});
}

double tolerance_for(DType dtype, bool is_transformed) {
  return dtype == DType::float64   ? 1e-14
         : dtype == DType::float32 ? (is_transformed ? 1e-5 : 2e-6)
         : dtype == DType::float16 ? 0x1p-11
                                   : 0x1p-8;
}

std::string ConvCase::describe() const {
  std::string text =
      concatenate("x ", testing::describe(x), ", w ", testing::describe(w), ", strides ",
                  options.strides, ", dilations ", options.dilations, ", ", options.pad_mode);
  for (const Padding& padding : options.pads) {
    text += concatenate(" (", padding.before, ", ", padding.after, ")");
  }
  return text;
}

}  // namespace stridewise::testing
