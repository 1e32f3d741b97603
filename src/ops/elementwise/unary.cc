#include "ops/elementwise/unary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/map/activation.h"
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

MapForms forms_of(Unary::Kind kind) {
  const auto& simd = kernels::table<kernels::MapKernels>();
  const auto& circular = kernels::table<kernels::TrigonometryKernels>();
  using Given = const MapConstants&;
  using enum Unary::Kind;
  switch (kind) {
    case abs:
      return plain::for_numbers<1>(simd.abs, plain::magnitude);
    case negate:
      return plain::for_numbers<1>(simd.negate, plain::negate);
    case sign:
      return plain::for_numbers<1>(nullptr, []<class T>(T x) {
        return plain::is_negative(x) ? static_cast<T>(-1) : x > 0 ? T{1} : x;
      });
    case relu:
      return plain::for_numbers<1>(activate<Fused::clip>,
                                   []<class T>(T x) { return std::max(x, T{0}); });
    case sqrt:
      return for_floats(simd.sqrt, [](double x) { return std::sqrt(x); });
    case reciprocal:
      return for_floats(simd.reciprocal, [](double x) { return 1 / x; });
    case exp:
      return for_floats(simd.exp, [](double x) { return std::exp(x); });
    case log:
      return for_floats(nullptr, [](double x) { return std::log(x); });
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
    case floor:
      return for_floats(simd.floor, [](double x) { return std::floor(x); });
    case ceil:
      return for_floats(simd.ceil, [](double x) { return std::ceil(x); });
    case round:
      return for_floats(simd.round, [](double x) { return std::nearbyint(x); });
    case sigmoid:
      return for_floats(activate<Fused::sigmoid>, [](double x) { return logistic(x); });
    case tanh:
      return for_floats(activate<Fused::tanh>, [](double x) { return std::tanh(x); });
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
      return for_floats(nullptr, [](double x, Given given) { return x > given.alpha ? x : 0; });
    case hard_sigmoid:
      return for_floats(activate<Fused::hard_sigmoid>, [](double x, Given given) {
        return std::clamp(given.alpha * x + given.beta, 0.0, 1.0);
      });
    case selu:
      return for_floats(simd.selu, [](double x, Given given) {
        return given.beta * (x < 0 ? given.alpha * std::expm1(x) : x);
      });
    case celu:
      return for_floats(nullptr, [](double x, Given given) {
        return x < 0 ? given.alpha * std::expm1(x / given.alpha) : x;
      });
    case swish:
      return for_floats(simd.swish,
                        [](double x, Given given) { return x * logistic(given.alpha * x); });
    case is_nan:
      return for_floats(nullptr, [](double x) { return std::isnan(x); });
    case is_infinite:
      return for_floats(nullptr, [](double x, Given given) {
        return std::isinf(x) && (x < 0 ? given.alpha : given.beta) != 0;
      });
    case logical_not:
      return {.boolean = plain::kernel<uint64_t, 1>([](uint64_t x) { return x == 0; })};
  }
  return {};
}

}  // namespace

MapPlan Unary::plan(const TensorSpec& x, const TensorSpec& out) const {
  return {MapFunction::choose(forms_of(kind), x.dtype, {alpha, beta}), {x}, out};
}

MapPlan plan_cast(const TensorSpec& x, const TensorSpec& out, const Narrowing& narrowing) {
  // Bytes are exact in float32 too, and images reach it by a vectorised path.
  const bool is_image = element_bits(x.dtype) == 8 && out.dtype == DType::float32;
  const DType compute = is_image ? DType::float32 : compute_type(x.dtype);

  // Loading and storing do all the work.
  const MapKernel keep =
      with_compute_type(compute, []<class T>(T) { return plain::kernel<T, 1>(plain::identity); });
  return {{.compute = compute, .kernel = keep, .narrowing = narrowing}, {x}, out};
}

}  // namespace stridewise
