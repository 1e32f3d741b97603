#include "ops/gemm/epilogue.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "core/check.h"
#include "core/dtype.h"
#include "kernels/map/activation.h"
#include "kernels/map/convert.h"
#include "kernels/map/doubles.h"

namespace stridewise {
namespace {

using Result = kernels::IntegerEpilogue::Result;

// Each step is a sweep of its own, so this many sums at a time stay in the first-level cache.
constexpr int64_t swept_sums = 2048;

// An infinite scale would turn a zero sum into NaN; the largest finite one saturates as well.
float finite_scale(float scale) {
  return std::min(scale, std::numeric_limits<float>::max());
}

}  // namespace

float Epilogue::sum_scale(float a_scale, float b_scale) const {
  return finite_scale(a_scale * b_scale / (suits_integer_kernel() ? output.scale : 1));
}

kernels::IntegerEpilogue Epilogue::for_integer_kernel(const kernels::SumScales& scales) const {
  STRIDEWISE_DCHECK((scales.factors == nullptr) == (output.dtype == DType::int32));
  if (output.dtype == DType::int32) {
    return {};
  }
  return suits_integer_kernel() && is_quantized(output.dtype)
             ? quantizer(scales)
             : kernels::IntegerEpilogue{Result::floats, scales};
}

kernels::IntegerEpilogue Epilogue::quantizer(const kernels::SumScales& scales) const {
  const int32_t lowest = output.dtype == DType::int8 ? -128 : 0;
  const int32_t highest = lowest + 255;
  const auto quantized = [&](float bound, int32_t fallback) {
    if (activation.kind != Activation::Kind::clip || std::isnan(bound)) {
      return fallback;
    }
    const double steps = std::nearbyint(bound / output.scale);
    return static_cast<int32_t>(std::clamp<double>(steps + output.zero_point, lowest, highest));
  };
  return {Result::quantized, scales, output.zero_point, quantized(activation.alpha, lowest),
          quantized(activation.beta, highest)};
}

void Epilogue::apply(float* sums, const std::byte* addends, int64_t count, Isa isa) const {
  STRIDEWISE_DCHECK(output.dtype != DType::int32 && output.dtype != DType::float64);
  const auto& convert = kernels::table<kernels::ConvertKernels>(isa);
  const bool quantizes = is_quantized(output.dtype);
  const bool activates = quantizes ? has_curve() : activation.kind != Activation::Kind::none;
  const float steps_per_unit = finite_scale(1 / output.scale);
  const auto rule = quantizes ? quantizer({&steps_per_unit}) : kernels::IntegerEpilogue{};

  for (int64_t first = 0; first < count; first += swept_sums) {
    const int64_t length = std::min(swept_sums, count - first);
    float* const values = sums + first;
    const auto activate = [&] {
      kernels::table<kernels::ActivationKernels>(isa).apply(activation, values, values, length);
    };
    if (activates && activates_first) {
      activate();
    }

    if (residual && is_quantized(residual->dtype)) {
      convert.accumulate_quantized(
          {residual->scale, residual->zero_point, residual->dtype == DType::int8}, addends + first,
          values, length);
    } else if (residual) {
      convert.accumulate(residual->dtype, addends + first * element_bytes(residual->dtype), values,
                         length);
    }

    if (activates && !activates_first) {
      activate();
    }

    std::byte* const results =
        reinterpret_cast<std::byte*>(sums) + first * element_bytes(output.dtype);
    if (quantizes) {
      convert.narrow_quantized(rule, values, results, length);
    } else if (output.dtype != DType::float32) {
      convert.narrow(output.dtype, values, results, length);
    }
  }
}

void Epilogue::apply(double* sums, const std::byte* addends, int64_t count, Isa isa) const {
  const auto activate_if = [&](bool is_due) {
    if (is_due && activation.kind != Activation::Kind::none) {
      kernels::table<kernels::DoubleMapKernels>(isa).activate(activation, sums, count);
    }
  };
  activate_if(activates_first);
  if (residual) {
    std::transform(sums, sums + count, reinterpret_cast<const double*>(addends), sums, std::plus());
  }
  activate_if(!activates_first);
}

}  // namespace stridewise
