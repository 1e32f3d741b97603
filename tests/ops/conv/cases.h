// Operands for the tests of convolution, and random cases for its properties.

#pragma once

#include <limits>
#include <optional>
#include <string>

#include "support/random.h"

namespace stridewise::testing {

inline constexpr float infinity = std::numeric_limits<float>::infinity();

/// One image of one channel, or one filter.
inline Tensor row(std::initializer_list<float> values) {
  return Tensor::of<float>(values).reshape({1, 1, -1});
}

/// The largest that each number may be.
struct Limits {
  int spatial_rank = 2;
  int64_t groups = 3;
  int64_t channels = 5;
  int64_t filters = 20;
  int64_t size = 9;
  int64_t kernel = 3;
  int64_t step = 3;
  int64_t pad = 3;
};

/// Mostly small, but now and then depthwise, or deep and wide enough for several passes and panels.
Limits varied_limits(Random& random);

struct ConvCase {
  std::optional<View> given_bias() const {
    return has_bias ? std::optional<View>(bias) : std::nullopt;
  }
  std::string describe() const;

  GuardedView x;
  GuardedView w;
  GuardedView bias;
  bool has_bias;
  ConvOptions options;
};

/// Floats lie between -1 and 1. Codes cover their whole range, and so do their zero points.
ConvCase random_conv_case(Random& random, const Limits& limits, DType x_type = DType::float32,
                          DType w_type = DType::float32);

Activation random_activation(Random& random);

/// The relative error that rounding to `dtype` excuses. Transforms round more.
double tolerance_for(DType dtype, bool is_transformed = false);

}  // namespace stridewise::testing
