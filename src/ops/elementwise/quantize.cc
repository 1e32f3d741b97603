#include "ops/elementwise/quantize.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "kernels/map/activation.h"
#include "kernels/map/quantized.h"
#include "ops/elementwise/plain.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr uint8_t no_zero_point = 0;

constexpr int64_t byte_row_length = 4096;
constexpr double byte_row_nanoseconds = 0.15;

TensorSpec scalar_spec(DType dtype) {
  return TensorSpec::dense(dtype, {});
}

void check_real(DType dtype, std::string_view name) {
  if (!is_floating_point(dtype) && dtype != DType::int32) {
    fail(name, " must be floating-point or int32, got ", dtype);
  }
}

void check_codes(DType dtype, const ScaleSpecs& scales, bool mixes_types = false) {
  const int most_bits = is_floating_point(dtype) ? 8 : dtype == DType::int32 ? 32 : 16;
  if (dtype == DType::boolean || dtype == DType::float8_e8m0 || element_bits(dtype) > most_bits) {
    fail("quantised elements must be integers of up to 16 bits, int32, or signed 8-bit or 4-bit ",
         "floats; got ", dtype);
  }
  if (scales.zero_point && scales.zero_point->dtype != dtype && !mixes_types) {
    fail("the zero point must be ", dtype, " like the quantised elements, got ",
         scales.zero_point->dtype);
  }
  check_real(scales.scale.dtype, "the scale");
}

double rounded_to(DType dtype, double value) {
  return decode_float(dtype, encode_float(dtype, value));
}

// Alpha says whether the codes are integers. Adding no zero point keeps a zero's sign.
template <DType Precision>
constexpr MapKernel plain_quantize =
    plain::kernel<double, 3>([](double x, double scale, double zero, const MapConstants& given) {
      const double ratio =
          rounded_to(Precision, rounded_to(Precision, x) / rounded_to(Precision, scale));
      const double code = given.alpha != 0 ? std::nearbyint(ratio) : ratio;
      return zero == 0 ? code : code + zero;
    });

MapKernel plain_quantize_in(DType precision) {
  switch (precision) {
    case DType::float16:
      return plain_quantize<DType::float16>;
    case DType::bfloat16:
      return plain_quantize<DType::bfloat16>;
    case DType::float32:
    case DType::float8_e8m0:
      return plain_quantize<DType::float32>;
    case DType::float64:
    case DType::int32:
      return plain_quantize<DType::float64>;
    default:
      fail("cannot divide in the precision of ", precision);
  }
}

// Each step is a vectorised pass over a row in the cache. The constants say whether to multiply
// twice, and whether to saturate at four bits. Storing the row truncates it and saturates at eight.
template <Rounding Mode>
void affine_rows(const kernels::MapRows& rows) {
  const auto& simd = kernels::table<kernels::MapKernels>();
  const auto apply = [&](MapKernel kernel, const void* first, const void* second = nullptr) {
    kernel({{first, second}, rows.output, rows.count, {}});
  };

  apply(simd.multiply, rows.inputs[0], rows.inputs[1]);
  if (rows.constants.alpha != 0) {
    apply(simd.multiply, rows.output, rows.inputs[1]);
  }
  apply(simd.add, rows.output, rows.inputs[2]);

  if (Mode != Rounding::towards_zero) {
    apply(Mode == Rounding::up     ? simd.ceil
          : Mode == Rounding::down ? simd.floor
                                   : simd.round,
          rows.output);
  }
  if (rows.constants.beta != 0) {
    auto* const codes = static_cast<float*>(rows.output);
    kernels::table<kernels::ActivationKernels>().apply(Activation::clip(-8, 7), codes, codes,
                                                       rows.count);
  }
}

// In the order of the enumerators.
constexpr MapKernel affine_kernels[] = {affine_rows<Rounding::half_even>,
                                        affine_rows<Rounding::down>, affine_rows<Rounding::up>,
                                        affine_rows<Rounding::towards_zero>};

Dims resized(Dims shape, int axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

// The scale or the zero point, in a form that broadcasts to `x` or to one block of it.
TensorSpec spread(const TensorSpec& values, std::string_view name, const Dims& x,
                  const ScaleSpecs& scales) {
  if (element_count(values.shape) == 1 && scales.block_size == 0) {
    return scalar_spec(values.dtype);
  }

  const int axis = normalize_axis(scales.axis, x.size());
  const Dims expected = scales.block_size == 0
                            ? Dims(x[axis])
                            : resized(x, axis, divide_up(x[axis], scales.block_size));
  if (values.shape != expected) {
    fail(name, " must have shape ", expected, " for axis ", axis, " of ", x, ", got ",
         values.shape);
  }
  return scales.block_size == 0
             ? along_axis(values, axis, x.size())
             : TensorSpec{values.dtype, resized(expected, axis, 1), values.strides};
}

const TensorSpec& checked_float32(const TensorSpec& x) {
  if (x.dtype != DType::float32) {
    fail("expected float32 elements, got ", x.dtype);
  }
  return x;
}

ReducePlan reduce_all(Reduction reduction, const TensorSpec& x) {
  return {reduction, x, AxisSet::from(0), scalar_spec(x.dtype)};
}

}  // namespace

void check_byte_operand(const TensorSpec& operand, const std::optional<TensorSpec>& zero_point,
                        std::string_view name) {
  if (!is_quantized(operand.dtype)) {
    fail(name, " must have type int8 or uint8, got ", operand.dtype);
  }
  if (zero_point && zero_point->dtype != operand.dtype) {
    fail(name, "_zero_point must have the type of ", name, ", ", operand.dtype, "; got ",
         zero_point->dtype);
  }
}

ScalingPlan ScalingPlan::quantize(const TensorSpec& x, const ScaleSpecs& scales,
                                  const TensorSpec& out, const QuantizeOptions& options) {
  check_real(x.dtype, "x");
  check_codes(out.dtype, scales, options.mixes_types);

  const DType precision = options.precision.value_or(scales.scale.dtype);
  const bool is_integer = !is_floating_point(out.dtype);
  if (precision == DType::float32 && is_integer && out.dtype != DType::int32) {
    ScalingPlan plan({DType::float32, kernels::table<kernels::MapKernels>().quantize}, x, scales,
                     out);
    plan.find_byte_rows(x, scales, out);
    return plan;
  }
  const MapFunction function = {
      DType::float64, plain_quantize_in(precision), {is_integer ? 1.0 : 0.0}, {options.overflow}};
  return {function, x, scales, out};
}

ScalingPlan ScalingPlan::affine(const TensorSpec& x, const ScaleSpecs& scales,
                                const TensorSpec& out, const AffineOptions& options) {
  check_real(x.dtype, "x");
  check_codes(out.dtype, scales, /*mixes_types=*/true);
  const bool is_integer = out.dtype == DType::int8;
  if (!is_integer && (!is_floating_point(out.dtype) || is_packed(out.dtype))) {
    fail("the codes must be int8 or 8-bit floats, got ", out.dtype);
  }

  // Only storing rounds a floating-point code.
  const Rounding rounding = is_integer ? options.rounding : Rounding::towards_zero;
  const MapFunction function = {DType::float32,
                                affine_kernels[static_cast<int>(rounding)],
                                {options.squares_scale ? 1.0 : 0.0, options.four_bits ? 1.0 : 0.0},
                                {Overflow::saturate}};
  return {function, x, scales, out};
}

ScalingPlan ScalingPlan::dequantize(const TensorSpec& x, const ScaleSpecs& scales,
                                    const TensorSpec& out) {
  check_codes(x.dtype, scales);
  if (!is_floating_point(out.dtype)) {
    fail("the output must be floating-point, got ", out.dtype);
  }

  const MapForms forms = {kernels::table<kernels::MapKernels>().dequantize,
                          plain::kernel<double, 3>([](double code, double scale, double zero) {
                            return (code - zero) * scale;
                          })};

  // float32 could not subtract one int32 from another exactly.
  const bool is_wide = x.dtype == DType::int32 && scales.zero_point;
  ScalingPlan plan(MapFunction::choose(forms, is_wide ? DType::float64 : out.dtype), x, scales,
                   out);
  plan.find_byte_rows(x, scales, out);
  return plan;
}

void ScalingPlan::find_byte_rows(const TensorSpec& x, const ScaleSpecs& scales,
                                 const TensorSpec& out) {
  gives_bytes_ = is_quantized(out.dtype);
  const DType bytes = gives_bytes_ ? out.dtype : x.dtype;
  const DType reals = gives_bytes_ ? x.dtype : out.dtype;
  is_signed_ = bytes == DType::int8;
  const bool has_one_codec =
      scales.scale.dtype == DType::float32 && element_count(scales.scale.shape) == 1 &&
      (!scales.zero_point ||
       (scales.zero_point->dtype == bytes && element_count(scales.zero_point->shape) == 1));

  TileWalk walk(out.shape, std::array{out.strides, x.strides});
  if (is_quantized(bytes) && reals == DType::float32 && has_one_codec &&
      walk.columns().strides[0] == 1 && walk.columns().strides[1] == 1) {
    walk.set_tile_size(1, byte_row_length);
    byte_rows_ = walk;
  }
}

bool ScalingPlan::run_on_bytes(Place x, Place scale, Place zero_point, Place out) const {
  const auto zero = std::to_integer<uint8_t>(*zero_point.address(1));
  kernels::ByteCodec codec = {0, is_signed_ ? static_cast<int8_t>(zero) : zero, is_signed_};
  std::memcpy(&codec.scale, scale.address(sizeof(float)), sizeof(float));
  if (!kernels::is_moderate_scale(codec.scale)) {
    return false;
  }

  const auto& table = kernels::table<kernels::QuantizedKernels>();
  const auto convert = [&](const TileWalk::Tile& row) {
    (gives_bytes_ ? table.quantize : table.dequantize)(
        codec, (x + row.offsets[1]).address(gives_bytes_ ? sizeof(float) : 1),
        (out + row.offsets[0]).address(gives_bytes_ ? 1 : sizeof(float)), row.columns);
  };
  byte_rows_->share(threads_for(byte_row_nanoseconds * byte_rows_->size()),
                    [&](int64_t first, int64_t last) { byte_rows_->visit(first, last, convert); });
  return true;
}

ScalingPlan::ScalingPlan(const MapFunction& function, const TensorSpec& x, const ScaleSpecs& scales,
                         const TensorSpec& out)
    : has_zero_point_(scales.zero_point.has_value()) {
  if (scales.block_size < 0) {
    fail("block_size must not be negative, got ", scales.block_size);
  }
  const TensorSpec scale = spread(scales.scale, "the scale", x.shape, scales);
  const TensorSpec zero_point = has_zero_point_
                                    ? spread(*scales.zero_point, "the zero point", x.shape, scales)
                                    : scalar_spec(DType::uint8);
  if (scales.block_size == 0 || element_count(x.shape) == 0) {
    last_block_ = MapPlan(function, {x, scale, zero_point}, out);
    return;
  }

  const int axis = normalize_axis(scales.axis, x.rank());
  const auto plan_block = [&](int64_t size) {
    const Dims shape = resized(x.shape, axis, size);
    return MapPlan(function, {{x.dtype, shape, x.strides}, scale, zero_point},
                   {out.dtype, shape, out.strides});
  };
  blocks_ = divide_up(x.shape[axis], scales.block_size);
  last_block_ = plan_block(x.shape[axis] - (blocks_ - 1) * scales.block_size);
  if (blocks_ > 1) {
    whole_block_ = plan_block(scales.block_size);
    steps_ = {scales.block_size * x.strides[axis], scale.strides[axis],
              has_zero_point_ ? zero_point.strides[axis] : 0,
              scales.block_size * out.strides[axis]};
  }
}

void ScalingPlan::run(Place x, Place scale, Place zero_point, Place out) const {
  const Place zero = has_zero_point_ ? zero_point : &no_zero_point;
  if (byte_rows_ && run_on_bytes(x, scale, zero, out)) {
    return;
  }
  for (int64_t block = 0; block < blocks_; ++block) {
    (block + 1 < blocks_ ? whole_block_ : last_block_)
        ->run({x + block * steps_[0], scale + block * steps_[1], zero + block * steps_[2]},
              out + block * steps_[3]);
  }
}

DynamicQuantizePlan::DynamicQuantizePlan(const TensorSpec& x, const TensorSpec& out)
    : contiguous_count_(x.strides == dense_strides(x.shape, layout_like(x.shape, x.strides))
                            ? element_count(x.shape)
                            : 0),
      lowest_(reduce_all(Reduction::minimum, checked_float32(x))),
      highest_(reduce_all(Reduction::maximum, x)),
      quantize_(ScalingPlan::quantize(x, {scalar_spec(x.dtype), scalar_spec(DType::uint8)}, out)) {}

std::array<float, 2> DynamicQuantizePlan::find_range(Place x, std::byte* scratch) const {
  if (contiguous_count_ == 0) {
    float lowest = 0;
    float highest = 0;
    lowest_.run(x, &lowest, scratch);
    highest_.run(x, &highest, scratch);
    return {std::min(lowest, 0.0F), std::max(highest, 0.0F)};
  }

  constexpr int64_t most_parts = 64;
  const auto search = kernels::table<kernels::QuantizedKernels>().find_range;
  const int64_t length = std::max(divide_up(contiguous_count_, most_parts), byte_row_length);
  const int64_t parts = divide_up(contiguous_count_, length);
  float extremes[2 * most_parts];
  parallel_for(parts, threads_for(byte_row_nanoseconds * contiguous_count_),
               [&](int64_t part, int /*worker*/) {
                 const int64_t count = std::min(length, contiguous_count_ - part * length);
                 std::ranges::copy(search(x.floats() + part * length, count), extremes + 2 * part);
               });
  return search(extremes, 2 * parts);
}

void DynamicQuantizePlan::run(const Operands& operands) const {
  const Place x = operands.inputs[0];
  const Place out = operands.outputs[0];
  const Place scale = operands.outputs[1];
  const Place zero_point = operands.outputs[2];

  const auto [lowest, highest] = find_range(x, operands.scratch);
  const float step = highest == lowest ? 1 : (highest - lowest) / 255;
  const float zero = std::fmin(std::fmax(std::nearbyint(-lowest / step), 0.0f), 255.0f);
  std::memcpy(scale.address(sizeof(step)), &step, sizeof(step));
  *zero_point.address(1) = std::byte{static_cast<uint8_t>(zero)};
  quantize_.run(x, scale, zero_point, out);
}

}  // namespace stridewise
