#include "kernels/map/activation.h"

#include <cmath>
#include <numbers>

#include "kernels/simd/vector_math.h"

namespace stridewise::kernels {
namespace {

HWY_INLINE Floats hard_sigmoid(Floats x, Floats slope, Floats offset) {
  return clamp(hn::Add(hn::Mul(x, slope), offset), splat(0), splat(1));
}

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
      return map([](Floats x) STRIDEWISE_INLINE { return kernels::sigmoid(x); });
    case tanh:
      return map([](Floats x) STRIDEWISE_INLINE { return kernels::tanh(x); });
    case silu:
      return map([](Floats x) STRIDEWISE_INLINE { return hn::Mul(x, kernels::sigmoid(x)); });
    case hard_sigmoid:
      return map([&](Floats x) STRIDEWISE_INLINE { return kernels::hard_sigmoid(x, alpha, beta); });
    case hard_swish:
      return map([](Floats x) STRIDEWISE_INLINE {
        return hn::Mul(x, kernels::hard_sigmoid(x, splat(1.0f / 6), splat(0.5f)));
      });
    case gelu:
      return map([](Floats x) STRIDEWISE_INLINE { return hn::Mul(x, normal_distribution(x)); });
    case formula:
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

// The derivatives are written once, over what these two give a vector of floats and a double.
struct OnVectors {
  static HWY_INLINE Floats number(double value) { return splat(static_cast<float>(value)); }
  static HWY_INLINE Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) {
    return hn::IfThenElse(a < b, then, otherwise);
  }
  static HWY_INLINE Floats logistic(Floats x) { return sigmoid(x); }
  static HWY_INLINE Floats exponential(Floats x) { return exp(x); }
  static HWY_INLINE Floats distribution(Floats x) { return normal_distribution(x); }
};

struct OnDoubles {
  static double number(double value) { return value; }
  static double if_less(double a, double b, double then, double otherwise) {
    return a < b ? then : otherwise;
  }
  static double logistic(double x) { return 1 / (1 + std::exp(-x)); }
  static double exponential(double x) { return std::exp(x); }
  static double distribution(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
};

template <class On, class T>
HWY_INLINE T derivative(const Activation& activation, T x, bool is_second) {
  const T zero = On::number(0);
  const T one = On::number(1);
  const T two = On::number(2);
  const T alpha = On::number(activation.alpha);
  const T beta = On::number(activation.beta);
  const auto within = [&](T lowest, T value, T highest, T then) STRIDEWISE_INLINE {
    return On::if_less(lowest, value, On::if_less(value, highest, then, zero), zero);
  };

  using enum Activation::Kind;
  switch (activation.kind) {
    case none:
    case formula:  // No gradient passes through a model.
      break;
    case clip:
      return is_second ? zero : within(alpha, x, beta, one);
    case leaky_relu:
      return is_second ? zero : On::if_less(zero, x, one, alpha);
    case hard_sigmoid:
      return is_second ? zero : within(zero, alpha * x + beta, one, alpha);
    case hard_swish: {
      const T third = On::number(1.0 / 3);
      const T curve =
          within(On::number(-3), x, On::number(3), is_second ? third : x * third + one / two);
      return is_second ? curve : On::if_less(x, On::number(3), curve, one);
    }
    case sigmoid: {
      const T s = On::logistic(x);
      return s * (one - s) * (is_second ? one - two * s : one);
    }
    case tanh: {
      const T t = two * On::logistic(two * x) - one;
      return (one - t * t) * (is_second ? zero - two * t : one);
    }
    case silu: {
      const T s = On::logistic(x);
      return s * (is_second ? (one - s) * (two + x * (one - two * s)) : one + x * (one - s));
    }
    case gelu: {
      const T density = On::exponential(x * x * On::number(-0.5)) *
                        On::number(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
      return is_second ? density * (two - x * x) : On::distribution(x) + x * density;
    }
  }
  return is_second ? zero : one;
}

HWY_NOINLINE Floats vector_derivative(const Activation& activation, Floats x, bool is_second) {
  return derivative<OnVectors>(activation, x, is_second);
}

void differentiate(const Activation& activation, const DerivativeRows<float>& rows) {
  for_each_vector(rows.count, [&](auto place) STRIDEWISE_INLINE {
    const Floats slope =
        vector_derivative(activation, place.load(floats, rows.x), rows.ddx != nullptr);
    const Floats factor = rows.ddx != nullptr ? slope * place.load(floats, rows.ddx) : slope;
    place.store(hn::IfThenZeroElse(slope == splat(0), factor * place.load(floats, rows.dy)), floats,
                rows.out);
  });
}

void differentiate_doubles(const Activation& activation, const DerivativeRows<double>& rows) {
  for (int64_t index = 0; index < rows.count; ++index) {
    const double slope = derivative<OnDoubles>(activation, rows.x[index], rows.ddx != nullptr);
    const double factor = rows.ddx != nullptr ? slope * rows.ddx[index] : slope;
    rows.out[index] = slope == 0 ? 0 : factor * rows.dy[index];
  }
}

}  // namespace

template <>
const ActivationKernels& ActivationKernels::compiled_for<this_isa>() {
  static constexpr ActivationKernels table = {
      .apply = kernels::apply,
      .evaluate = kernels::evaluate,
      .differentiate = kernels::differentiate,
      .differentiate_doubles = kernels::differentiate_doubles};
  return table;
}

}  // namespace stridewise::kernels
