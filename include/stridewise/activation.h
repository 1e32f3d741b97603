#pragma once

#include <cstdint>

namespace stridewise {

/// A function that a convolution applies to each output as it stores it. NaN stays NaN.
struct Activation {
  enum class Kind : uint8_t {
    none,
    clip,          ///< min(max(x, alpha), beta)
    leaky_relu,    ///< x < 0 ? alpha * x : x
    sigmoid,       ///< 1 / (1 + exp(-x))
    tanh,          ///< tanh(x)
    silu,          ///< x * sigmoid(x)
    hard_sigmoid,  ///< min(max(alpha * x + beta, 0), 1)
    hard_swish,    ///< x * min(max(x / 6 + 0.5, 0), 1)
    gelu,          ///< x * (1 + erf(x / sqrt(2))) / 2
  };

  static constexpr Activation relu() { return clip(0, __builtin_inff()); }
  static constexpr Activation clip(float lowest, float highest) {
    return {Kind::clip, lowest, highest};
  }

  bool operator==(const Activation&) const = default;

  Kind kind = Kind::none;
  float alpha = 0;
  float beta = 0;
};

}  // namespace stridewise
