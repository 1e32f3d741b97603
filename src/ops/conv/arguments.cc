#include "ops/conv/arguments.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "ops/pad/geometry.h"
#include "ops/precision.h"

namespace stridewise {
namespace {

constexpr int max_spatial_rank = 3;

bool is_wide_float(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 || dtype == DType::float32 ||
         dtype == DType::float64;
}

// The advice for mixed types. NumPy's habit is to widen, but float64 takes at least twice as long.
std::string_view quickest_cast(DType x, DType w) {
  if (x == DType::float32) {
    return "; cast w to float32, which keeps the speed";
  }
  if (w == DType::float32) {
    return "; cast x to float32, which keeps the speed";
  }
  return "; cast both to float32, which keeps the speed";
}

template <class T>
void check_length(const PerAxis<T>& list, std::string_view name, const View& w) {
  if (list.size() != 1 && list.size() != w.rank() - 2) {
    fail(name, " must have one entry, or one for each of the ", w.rank() - 2, " spatial axes; got ",
         list.size());
  }
}

void check_at_least(int64_t least, const Dims& list, std::string_view name, const View& w) {
  check_length(list, name, w);
  if (*std::min_element(list.begin(), list.end()) < least) {
    fail(name, " must be at least ", least, ", got ", list);
  }
}

// What both directions share. `split` names the first axis of `w`, which the groups divide.
template <class Options>
void check_window(const View& w, const Options& options, std::string_view layout,
                  std::string_view split) {
  if (w.rank() < 3 || w.rank() > 2 + max_spatial_rank) {
    fail("w must have rank 3 to 5, as ", layout, "; got shape ", w.shape());
  }
  if (std::count(w.shape().begin() + 2, w.shape().end(), 0) > 0) {
    fail("w must have at least one tap on each spatial axis, got shape ", w.shape());
  }
  if (options.groups < 1) {
    fail("groups must be at least 1, got ", options.groups);
  }
  if (w.shape()[0] % options.groups != 0) {
    fail("groups (", options.groups, ") must divide the ", w.shape()[0], " ", split,
         " of w, whose shape is ", w.shape());
  }

  check_at_least(1, options.strides, "strides", w);
  check_at_least(1, options.dilations, "dilations", w);
  check_length(options.pads, "pads", w);
  if (options.auto_pad != AutoPad::none && options.pads != Pads::repeated(options.pads.size(), 0)) {
    fail("pads must be zero when auto_pad is set");
  }
  check_activation(options.activation);
  check_precision(options.precision);
}

void check_bias(const std::optional<View>& bias, int64_t filters, DType w) {
  if (!bias) {
    return;
  }
  if (bias->shape() != Dims{filters}) {
    fail("bias must have shape [", filters, "], one value for each output channel; got ",
         bias->shape());
  }
  if (is_quantized(w) && bias->dtype() != DType::int32) {
    fail("bias must have type int32 when w is ", w, ", got ", bias->dtype());
  }
  if (!is_quantized(w) && bias->dtype() != w) {
    fail("bias must have the type of w, ", w, "; got ", bias->dtype(), "; cast bias to ", w);
  }
}

void check_zero_point(int32_t zero_point, std::string_view name, DType dtype) {
  with_context(name, [&] { Scalar(zero_point).to(dtype); });
}

void check_scale(float scale, std::string_view name) {
  if (!std::isfinite(scale) || scale < 0) {
    fail(name, " must be finite and not negative, got ", Scalar(scale));
  }
}

void check_per_channel(size_t count, std::string_view name, int64_t filters) {
  if (count > 1 && static_cast<int64_t>(count) != filters) {
    fail(name, " must have one entry, or one for each of the ", filters, " output channels; got ",
         count);
  }
}

void check_quantization(const Quantization& quantization, Activation::Kind activation, DType w,
                        int64_t filters) {
  check_per_channel(quantization.w_zero_points.size(), "w_zero_points", filters);
  check_per_channel(quantization.w_scales.size(), "w_scales", filters);
  for (const int32_t zero_point : quantization.w_zero_points) {
    check_zero_point(zero_point, "w_zero_points", w);
  }
  for (const float scale : quantization.w_scales) {
    check_scale(scale, "w_scales");
  }
  check_scale(quantization.x_scale, "x_scale");
  check_scale(quantization.residual_scale, "residual_scale");

  if (!quantization.y_scale) {
    if (activation != Activation::Kind::none) {
      fail("int32 sums take no activation; set y_scale to requantise them");
    }
    return;
  }

  if (!std::isfinite(*quantization.y_scale) || *quantization.y_scale <= 0) {
    fail("y_scale must be finite and positive, got ", Scalar(*quantization.y_scale));
  }
  if (!is_quantized(quantization.y_dtype)) {
    fail("y_dtype must be int8 or uint8, got ", quantization.y_dtype);
  }
  check_zero_point(quantization.y_zero_point, "y_zero_point", quantization.y_dtype);
}

template <class Options>
void check_types(DType w, const std::optional<View>& bias, const Options& options,
                 int64_t filters) {
  if (is_quantized(w)) {
    check_quantization(options.quantization, options.activation.kind, w, filters);
  } else if (!is_wide_float(w)) {
    fail("w must have type float16, bfloat16, float32, float64, int8 or uint8; got ", w,
         "; cast it to float32");
  } else if (options.quantization != Quantization{}) {
    fail("quantization is for int8 and uint8, but w has type ", w);
  }
  check_bias(bias, filters, w);
}

}  // namespace

void check_activation(const Activation& activation) {
  const Activation::Kind kind = activation.kind;
  if (kind == Activation::Kind::formula && activation.formula != nullptr) {
    return;
  }
  const auto has_kind = [&](const NamedActivation& row) { return row.activation.kind == kind; };
  if (kind != Activation::Kind::none && std::ranges::none_of(named_activations, has_kind)) {
    fail("activation ", static_cast<int>(kind), " is not one of the kinds");
  }
}

void check_conv_weights(const View& w, const std::optional<View>& bias,
                        const ConvOptions& options) {
  check_window(w, options, "[M, C / groups, kernel...]", "output channels");
  check_types(w.dtype(), bias, options, w.shape()[0]);
  if (is_quantized(w.dtype()) && options.pad_mode == PadMode::constant &&
      options.pad_value.as<double>() != 0) {
    fail("pad_value must be 0 for ", w.dtype(),
         ", whose padding holds x_zero_point or x_padding; got ", options.pad_value);
  }
  fill_element(options.pad_mode, options.pad_value, w.dtype());
}

void check_conv_weights(const View& w, const std::optional<View>& bias,
                        const ConvTransposeOptions& options) {
  check_window(w, options, "[C, M / groups, kernel...]", "input channels");
  check_at_least(0, options.output_padding, "output_padding", w);
  const int64_t filters = with_context("w", [&] {
    return element_count({options.groups, w.shape()[1]});
  });
  check_types(w.dtype(), bias, options, filters);
}

DType conv_output_dtype(DType x, DType w, const Quantization& quantization) {
  if (!is_quantized(w)) {
    if (x != w) {
      fail("x must have the type of w, ", w, "; got ", x, quickest_cast(x, w));
    }
    return x;
  }

  if (!is_quantized(x)) {
    fail("x must have type int8 or uint8 when w is ", w, ", got ", x, quickest_cast(x, w));
  }
  check_zero_point(quantization.x_zero_point, "x_zero_point", x);
  check_zero_point(quantization.x_padding.value_or(0), "x_padding", x);
  return quantization.y_scale ? quantization.y_dtype : DType::int32;
}

void check_conv_residual(const TensorSpec& residual, const TensorSpec& out,
                         const Quantization& quantization) {
  if (out.dtype == DType::int32) {
    fail("int32 sums take no residual; set y_scale to requantise them");
  }
  if (!is_quantized(out.dtype)) {
    if (residual.shape != out.shape || residual.dtype != out.dtype) {
      fail("residual must have the output's shape ", out.shape, " and type ", out.dtype, "; got ",
           residual.shape, " and ", residual.dtype);
    }
    return;
  }

  if (residual.shape != out.shape || !is_quantized(residual.dtype)) {
    fail("residual must have the output's shape ", out.shape, " and type int8 or uint8; got ",
         residual.shape, " and ", residual.dtype);
  }
  check_zero_point(quantization.residual_zero_point, "residual_zero_point", residual.dtype);
}

void check_conv_input(const Dims& input_shape, const Dims& weight_shape) {
  if (input_shape.size() != weight_shape.size()) {
    fail("x must have rank ", weight_shape.size(), ", as [N, C, ...], to match w of shape ",
         weight_shape, "; got shape ", input_shape);
  }
  with_context("x", [&] { element_count(input_shape); });
}

}  // namespace stridewise
