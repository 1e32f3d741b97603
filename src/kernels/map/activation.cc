#include "kernels/map/activation.h"

#include <cmath>
#include <numbers>

#include "kernels/simd/vector_math.h"

namespace stridewise::kernels {
namespace {

void apply(const Activation& activation, const float* source, float* destination, int64_t count) {
  const Floats alpha = splat(activation.alpha);
  const Floats beta = splat(activation.beta);
  const auto map = [&](const auto& function)
                       STRIDEWISE_INLINE { map_floats(source, destination, count, function); };

  using enum Activation::Kind;
  switch (activation.kind) {
    case none:
      return map([](Floats x) STRIDEWISE_INLINE { return x; });
    case clip:
      return map([&](Floats x) STRIDEWISE_INLINE { return clamp(x, alpha, beta); });
    case leaky_relu:
      return map([&](Floats x) STRIDEWISE_INLINE { return if_negative(x, hn::Mul(x, alpha), x); });
    case sigmoid:
      return map_in_stages<Sigmoid>(source, destination, count,
                                    [](Floats /*x*/, Floats y) STRIDEWISE_INLINE { return y; });
    case tanh:
      return map([](Floats x) STRIDEWISE_INLINE { return kernels::tanh(x); });
    case silu:
      return map_in_stages<Sigmoid>(source, destination, count,
                                    [](Floats x, Floats y)
                                        STRIDEWISE_INLINE { return hn::Mul(x, y); });
    case hard_sigmoid:
      return map([&](Floats x) STRIDEWISE_INLINE { return kernels::hard_sigmoid(x, alpha, beta); });
    case hard_swish:
      return map([](Floats x) STRIDEWISE_INLINE { return kernels::hard_swish(x); });
    case gelu:
      return map_in_stages<NormalTail>(source, destination, count,
                                       [](Floats x, Floats tail) STRIDEWISE_INLINE {
                                         return hn::Mul(x, normal_distribution(x, tail));
                                       });
    case formula:
      if (const auto ramp = activation.formula->ramp) {
        return map([&](Floats x) STRIDEWISE_INLINE {
          return hn::MulAdd(ramp->is_hard_swish ? kernels::hard_swish(x) : at_least(x, splat(0)),
                            splat(ramp->scale), splat(ramp->shift));
        });
      }
      return activation.formula->apply(source, destination, count);
  }
}

// Lets NaN through, and gives `highest` if the bounds cross.
double clipped(double x, double lowest, double highest) {
  const double raised = x < lowest ? lowest : x;
  return raised > highest ? highest : raised;
}

double evaluate(const Activation& activation, double x) {
  using enum Activation::Kind;
  switch (activation.kind) {
    case none:
    case formula:  // It is never fused into float64.
      break;
    case clip:
      return clipped(x, activation.alpha, activation.beta);
    case leaky_relu:
      return x < 0 ? activation.alpha * x : x;
    case sigmoid:
      return 1 / (1 + std::exp(-x));
    case tanh:
      return std::tanh(x);
    case silu:
      return x / (1 + std::exp(-x));
    case hard_sigmoid:
      return clipped(activation.alpha * x + activation.beta, 0, 1);
    case hard_swish:
      return x * clipped(x / 6 + 0.5, 0, 1);
    case gelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
  }
  return x;
}

}  // namespace

template <>
const ActivationKernels& ActivationKernels::compiled_for<this_isa>() {
  static constexpr ActivationKernels table = {.apply = kernels::apply,
                                              .evaluate = kernels::evaluate};
  return table;
}

}  // namespace stridewise::kernels
