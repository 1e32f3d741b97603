#include "ops/elementwise/unary.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "core/dtype.h"
#include "kernels/map/activation.h"
#include "kernels/map/doubles.h"
#include "kernels/map/logarithm.h"
#include "kernels/map/trigonometry.h"
#include "ops/elementwise/plain.h"

namespace stridewise {
namespace {

using Fused = Activation::Kind;

template <Fused Kind>
void activate(const kernels::MapRows& rows) {
  const Activation activation = Kind == Fused::clip
                                    ? Activation::relu()
                                    : Activation{Kind, static_cast<float>(rows.constants.alpha),
                                                 static_cast<float>(rows.constants.beta)};
  kernels::table<kernels::ActivationKernels>().apply(activation,
                                                     static_cast<const float*>(rows.inputs[0]),
                                                     static_cast<float*>(rows.output), rows.count);
}

template <class Function>
MapForms for_floats(MapKernel vectorised, Function function) {
  return {vectorised, plain::kernel<double, 1>(function)};
}

double logistic(double x) {
  return 1 / (1 + std::exp(-x));
}

double smooth_ramp(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

constexpr auto shrunk = []<class T>(T x, const MapConstants& given) -> T {
  const auto threshold = static_cast<T>(given.alpha);
  const auto bias = static_cast<T>(given.beta);
  return x < -threshold ? x + bias : x > threshold ? x - bias : 0;
};

// The constants of these are real, even for integers.
bool has_real_constants(Unary::Kind kind) {
  return kind == Unary::Kind::shrink || kind == Unary::Kind::threshold;
}

MapForms forms_of(const Unary& function) {
  const auto& simd = kernels::table<kernels::MapKernels>();
  const auto& circular = kernels::table<kernels::TrigonometryKernels>();
  const auto& logs = kernels::table<kernels::LogarithmKernels>();
  const auto& wide = kernels::table<kernels::DoubleMapKernels>();
  using Given = const MapConstants&;
  using enum Unary::Kind;
  switch (function.kind) {
    case abs:
      return plain::for_simple_numbers<1>(simd.abs, plain::magnitude);
    case negate:
      return plain::for_simple_numbers<1>(simd.negate, plain::negate);
    case sign:
      return plain::for_simple_numbers<1>(simd.sign, []<class T>(T x) {
        return plain::is_negative(x) ? static_cast<T>(-1) : x > 0 ? T{1} : x;
      });
    case relu:
      return plain::for_simple_numbers<1>(activate<Fused::clip>,
                                          []<class T>(T x) { return std::max(x, T{0}); });
    case sqrt:
      return for_floats(simd.sqrt, [](double x) { return std::sqrt(x); });
    case reciprocal:
      return for_floats(simd.reciprocal, [](double x) { return 1 / x; });
    case exp:
      return for_floats(simd.exp, [](double x) { return std::exp(x); });
    case log:
      return for_floats(logs.log, [](double x) { return std::log(x); });
    case erf:
      return for_floats(simd.erf, [](double x) { return std::erf(x); });
    case sin:
      return for_floats(circular.sin, [](double x) { return std::sin(x); });
    case cos:
      return for_floats(circular.cos, [](double x) { return std::cos(x); });
    case acos:
      return for_floats(circular.acos, [](double x) { return std::acos(x); });
    case atan:
      return for_floats(circular.atan, [](double x) { return std::atan(x); });
    case tan:
      return for_floats(circular.tan, [](double x) { return std::tan(x); });
    case asin:
      return for_floats(circular.asin, [](double x) { return std::asin(x); });
    case expm1:
      return for_floats(logs.expm1, [](double x) { return std::expm1(x); });
    case log1p:
      return for_floats(logs.log1p, [](double x) { return std::log1p(x); });
    case sinh:
      return for_floats(logs.sinh, [](double x) { return std::sinh(x); });
    case cosh:
      return for_floats(logs.cosh, [](double x) { return std::cosh(x); });
    case asinh:
      return for_floats(logs.asinh, [](double x) { return std::asinh(x); });
    case acosh:
      return for_floats(logs.acosh, [](double x) { return std::acosh(x); });
    case atanh:
      return for_floats(logs.atanh, [](double x) { return std::atanh(x); });
    case floor:
      return {simd.floor, wide.floor};
    case ceil:
      return {simd.ceil, wide.ceil};
    case round:
      return {simd.round, wide.round};
    case sigmoid:
      return for_floats(activate<Fused::sigmoid>, [](double x) { return logistic(x); });
    case tanh:
      return {activate<Fused::tanh>, wide.tanh};
    case hard_swish:
      return for_floats(activate<Fused::hard_swish>,
                        [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); });
    case gelu:
      return for_floats(activate<Fused::gelu>,
                        [](double x) { return x * (std::erfc(-x / std::numbers::sqrt2) / 2); });
    case gelu_tanh:
      return for_floats(simd.gelu_tanh, [](double x) {
        return x * logistic(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
      });
    case softplus:
      return for_floats(simd.softplus, [](double x) { return smooth_ramp(x); });
    case softsign:
      return for_floats(simd.softsign, [](double x) { return x / (1 + std::abs(x)); });
    case mish:
      return for_floats(simd.mish, [](double x) { return x * std::tanh(smooth_ramp(x)); });
    case leaky_relu:
      return for_floats(activate<Fused::leaky_relu>,
                        [](double x, Given given) { return x < 0 ? given.alpha * x : x; });
    case thresholded_relu:
      return for_floats(simd.thresholded_relu,
                        [](double x, Given given) { return x > given.alpha ? x : 0; });
    case hard_sigmoid:
      return for_floats(activate<Fused::hard_sigmoid>, [](double x, Given given) {
        return std::clamp(given.alpha * x + given.beta, 0.0, 1.0);
      });
    case selu:
      return for_floats(function.gamma > 0 ? simd.selu : nullptr, [](double x, Given given) {
        return given.beta * (x < 0 ? given.alpha * std::expm1(given.gamma * x) : x);
      });
    case soft_ramp:
      return for_floats(simd.soft_ramp, [](double x, Given given) {
        return given.alpha * x > given.beta ? x : smooth_ramp(given.alpha * x) / given.alpha;
      });
    case threshold:
      return for_floats(simd.threshold,
                        [](double x, Given given) { return x <= given.alpha ? given.beta : x; });
    case celu:
      return for_floats(nullptr, [](double x, Given given) {
        return x < 0 ? given.alpha * std::expm1(x / given.alpha) : x;
      });
    case swish:
      return for_floats(simd.swish,
                        [](double x, Given given) { return x * logistic(given.alpha * x); });
    case affine:
      return for_floats(simd.affine,
                        [](double x, Given given) { return given.alpha * x + given.beta; });
    case scaled_tanh:
      return for_floats(simd.scaled_tanh, [](double x, Given given) {
        return given.alpha * std::tanh(given.beta * x);
      });
    case shrink:
      return {plain::kernel<float, 1>(shrunk), plain::kernel<double, 1>(shrunk)};
    case bitwise_not:
      return plain::and_native<1>(plain::for_integers<1>(std::bit_not()), std::bit_not());
    case is_nan:
      return for_floats(simd.is_nan, [](double x) { return std::isnan(x); });
    case is_infinite:
      return for_floats(simd.is_infinite, [](double x, Given given) {
        return std::isinf(x) && (x < 0 ? given.alpha : given.beta) != 0;
      });
    case logical_not:
      return plain::for_bool<1>(std::logical_not());
  }
  return {};
}

// What a cast passes through, so that it rounds only once.
DType cast_type(DType from, DType to) {
  if (!is_floating_point(to)) {
    // ONNX's files have 4-bit integers wrap round, even when they come from floats.
    return is_packed(to) ? DType::int64 : to;
  }
  if (element_bits(to) >= 32) {
    return to;
  }

  // An integer that float32 would round is too large for float16 anyway.
  return element_bits(from) <= 16 || (to == DType::float16 && !is_floating_point(from))
             ? DType::float32
             : compute_type(from);
}

}  // namespace

MapFunction Unary::function(DType dtype) const {
  const bool is_mixed = has_real_constants(kind) && !is_floating_point(dtype);
  return MapFunction::choose(forms_of(*this), is_mixed ? DType::float64 : dtype,
                             {alpha, beta, gamma});
}

MapPlan Unary::plan(const TensorSpec& x, const TensorSpec& out) const {
  return {has_real_constants(kind) ? function(x.dtype)
                                   : MapFunction::choose_native(forms_of(*this), x.dtype, out.dtype,
                                                                {alpha, beta, gamma}),
          {x},
          out};
}

MapPlan plan_cast(const TensorSpec& x, const TensorSpec& out, const Narrowing& narrowing) {
  // Loading and storing do all the work.
  const DType compute = cast_type(x.dtype, out.dtype);
  const MapKernel keep =
      with_word_type(compute, []<class T>(T) { return plain::kernel<T, 1>(plain::identity); });
  return {{.compute = compute, .kernel = keep, .narrowing = narrowing}, {x}, out};
}

}  // namespace stridewise
