#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace stridewise {

namespace detail {

/// What a model makes of a chain of element-wise operators. It may work in place.
class RowFunction {
 public:
  virtual void apply(const float* source, float* destination, int64_t count) const = 0;

  /// `scale * f(x) + shift`, where `f` is a hard swish or else a ReLU.
  struct ScaledRamp {
    bool is_hard_swish;
    float scale;
    float shift;
  };

  /// Set if the function has that form, which kernels do in their registers.
  std::optional<ScaledRamp> ramp;

 protected:
  ~RowFunction() = default;
};

}  // namespace detail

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
    formula,       ///< Only a `Model` makes these.
  };

  static constexpr Activation relu() { return clip(0, __builtin_inff()); }
  static constexpr Activation clip(float lowest, float highest) {
    return {Kind::clip, lowest, highest};
  }

  bool operator==(const Activation&) const = default;

  Kind kind = Kind::none;
  float alpha = 0;
  float beta = 0;
  const detail::RowFunction* formula = nullptr;
};

/// An activation as front ends spell it.
struct NamedActivation {
  std::string_view name;
  Activation activation;

  /// What `alpha` and `beta` mean, for those that a caller must give. None has a default, since
  /// ONNX and PyTorch disagree on them.
  std::array<std::string_view, 2> parameters = {};
};

/// Every kind but `none` and `formula`. The first row of a kind is its general form.
inline constexpr auto named_activations = std::to_array<NamedActivation>({
    {"clip", {Activation::Kind::clip}, {"lowest", "highest"}},
    {"gelu", {Activation::Kind::gelu}},
    {"hard_sigmoid", {Activation::Kind::hard_sigmoid}, {"slope", "offset"}},
    {"hard_swish", {Activation::Kind::hard_swish}},
    {"leaky_relu", {Activation::Kind::leaky_relu}, {"slope"}},
    {"relu", Activation::relu()},
    {"sigmoid", {Activation::Kind::sigmoid}},
    {"silu", {Activation::Kind::silu}},
    {"tanh", {Activation::Kind::tanh}},
});

}  // namespace stridewise
