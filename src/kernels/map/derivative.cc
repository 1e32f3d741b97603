#include "kernels/map/derivative.h"

#include <cmath>
#include <numbers>

#include "kernels/simd/vector_math.h"

namespace stridewise::kernels {
namespace {

// The derivatives are written once, over what these two give a vector of floats and a double.
struct OnVectors {
  static HWY_INLINE Floats number(double value) { return splat(static_cast<float>(value)); }
  static HWY_INLINE Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) {
    return hn::IfThenElse(a < b, then, otherwise);
  }
  static HWY_INLINE Floats logistic(Floats x) { return sigmoid(x); }
  static HWY_INLINE Floats exponential(Floats x) { return exp(x); }
  static HWY_INLINE Floats distribution(Floats x) { return normal_distribution(x, normal_tail(x)); }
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

template <Curve Kind, class On, class T>
HWY_INLINE T derivative(const MapConstants& given, T x, bool is_second) {
  const T zero = On::number(0);
  const T one = On::number(1);
  const T two = On::number(2);
  const T alpha = On::number(given.alpha);
  const T beta = On::number(given.beta);
  const auto within = [&](T lowest, T value, T highest, T then) STRIDEWISE_INLINE {
    return On::if_less(lowest, value, On::if_less(value, highest, then, zero), zero);
  };

  using enum Curve;
  switch (Kind) {
    case identity:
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
    case gelu_tanh: {
      // The function is x * sigmoid(u), for u = x * (linear + cubic * x^2).
      const T linear = On::number(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
      const T cubic = linear * On::number(0.044715) * x * x;
      const T s = On::logistic(x * (linear + cubic));
      const T bell = s * (one - s);
      return On::if_less(zero, bell, s + x * bell * (linear + On::number(3) * cubic), s);
    }
    case mish: {
      // With e = exp(x), the tanh is n / (n + 2) for n = e (e + 2). From 20 on it is 1.
      const T bounded = On::if_less(On::number(20), x, On::number(20), x);
      const T e = On::exponential(bounded);
      const T n = e * (e + two);
      const T share = two / (n + two);
      return n / (n + two) + bounded * (e * share) * ((e + one) * share);
    }
    case threshold:
      return On::if_less(alpha, x, one, zero);
    case softplus:
      return On::if_less(beta, alpha * x, one, On::logistic(alpha * x));
    case elu: {
      const T gamma = On::number(given.gamma);
      return On::if_less(zero, x, beta, gamma * alpha * beta * On::exponential(gamma * x));
    }
    case elu_result:
      return On::if_less(zero, x, beta, On::number(given.gamma) * (x + alpha * beta));
    case sigmoid_result:
      return x * (one - x);
    case tanh_result:
      return one - x * x;
  }
  return is_second ? zero : one;
}

template <Curve Kind>
void differentiate_floats(const MapRows& rows) {
  const MapRows given = rows;  // A store could change the original.
  const auto input = [&](int index) { return static_cast<const float*>(given.inputs[index]); };
  const bool is_second = Kind <= Curve::gelu && input(2) != nullptr;
  for_each_vector(given.count, [&](auto place) STRIDEWISE_INLINE {
    const Floats slope =
        derivative<Kind, OnVectors>(given.constants, place.load(floats, input(0)), is_second);
    const Floats factor = is_second ? slope * place.load(floats, input(2)) : slope;
    place.store(hn::IfThenZeroElse(slope == splat(0), factor * place.load(floats, input(1))),
                floats, static_cast<float*>(given.output));
  });
}

template <Curve Kind>
void differentiate_doubles(const MapRows& rows) {
  const auto input = [&](int index) { return static_cast<const double*>(rows.inputs[index]); };
  const bool is_second = input(2) != nullptr;
  for (int64_t index = 0; index < rows.count; ++index) {
    const double slope = derivative<Kind, OnDoubles>(rows.constants, input(0)[index], is_second);
    const double factor = is_second ? slope * input(2)[index] : slope;
    static_cast<double*>(rows.output)[index] = slope == 0 ? 0 : factor * input(1)[index];
  }
}

template <int... Kind>
constexpr DerivativeKernels derivatives_of(std::integer_sequence<int, Kind...> /*curves*/) {
  return {{differentiate_floats<static_cast<Curve>(Kind)>...},
          {differentiate_doubles<static_cast<Curve>(Kind)>...}};
}

}  // namespace

template <>
const DerivativeKernels& DerivativeKernels::compiled_for<this_isa>() {
  static constexpr DerivativeKernels table =
      derivatives_of(std::make_integer_sequence<int, curve_count>());
  return table;
}

}  // namespace stridewise::kernels
