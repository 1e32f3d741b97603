// The quantisers.

#include "ascend/operators/define.h"
#include "ascend/rules/element_types.h"
#include "ascend/rules/rounding.h"
#include "ops/elementwise/quantize.h"

namespace stridewise::ascend::operators {
namespace {

// Clients may give a list further axes of size 1, so that it lines up with its axis.
TensorSpec as_list(const Operand& values) {
  const bool is_list = std::count(values.shape.begin(), values.shape.end(), 1) >= values.rank() - 1;
  return is_list ? values.reshape(-1) : Placeholder(values);
}

ScaleSpecs scale_specs(const Operand& scale, const std::optional<Operand>& offset, int64_t axis) {
  return {as_list(scale), offset ? std::optional(as_list(*offset)) : std::nullopt, axis};
}

void add_scaling(Call& call, const ScalingPlan& plan, const Operand& x, const Operand& scale,
                 const std::optional<Operand>& offset, const Operand& out) {
  call.add_step(plan, {x, scale, offset}, {out});
}

// The lowest half-byte of each element.
Operand low_halves(const Operand& integers) {
  const int64_t halves = element_bits(integers.dtype) / 4;
  Operand view = integers;
  view.dtype = DType::int4;
  view.offset *= halves;
  for (int axis = 0; axis < view.rank(); ++axis) {
    view.strides[axis] = integers.used_stride(axis) * halves;
  }
  return view;
}

// The int4 codes that `y` holds for a tensor of this shape, eight to a word if it is int32.
Operand int4_codes(const Operand& y, Dims shape) {
  if (y.dtype == DType::int4) {
    return y.expect_shape(shape);
  }
  if (shape.empty() || shape.back() % 8 != 0) {
    fail("the last size of x must be a multiple of 8 for int32 words, got shape ", shape);
  }

  shape.back() /= 8;
  Operand halves = low_halves(y.expect_shape(shape));
  halves.shape.push_back(8);
  halves.strides.push_back(1);
  return halves;
}

void add_affine(Call& call, const Operand& x, const Operand& scale,
                const std::optional<Operand>& offset, bool sqrt_mode, std::string_view round_mode,
                int32_t type, int64_t axis, const Operand& y) {
  if (const aclDataType given = y.dtype == DType::int4 ? ACL_INT4 : number_of(y.dtype);
      given != type) {
    fail("y must have data type ", type, ", got ", static_cast<int>(given));
  }
  const AffineOptions options = {.rounding = parse_round_mode(round_mode),
                                 .squares_scale = sqrt_mode,
                                 .four_bits = type == ACL_INT4 || type == ACL_INT32};

  const Operand out =
      options.four_bits ? Operand(call.temporary_for(DType::int8, {x})) : y.expect_shape(x.shape);
  add_scaling(call, ScalingPlan::affine(x, scale_specs(scale, offset, axis), out, options), x,
              scale, offset, out);

  if (options.four_bits) {
    const Operand packed = int4_codes(y, x.shape);
    call.copy(packed, low_halves(out).reshape(packed.shape));
  }
}

}  // namespace

OPERATOR(Quantize, (input, x), (input, scales), (optional_input, zero_points), (dtype, dtype),
         (value<int32_t>, axis), (output, out)) {
  out.expect_type(dtype).expect_shape(x.shape);
  const ScalingPlan plan =
      ScalingPlan::quantize(x, scale_specs(scales, zero_points, axis), out,
                            {.precision = DType::float32, .mixes_types = true});
  add_scaling(call, plan, x, scales, zero_points, out);
}

OPERATOR(AscendQuant, (input, x), (input, scale), (optional_input, offset),
         (value<bool>, sqrt_mode), (text, round_mode), (value<int32_t>, type), (codes, y)) {
  add_affine(call, x, scale, offset, sqrt_mode, round_mode, type, -1, y);
}

OPERATOR(AscendQuantV3, (input, x), (input, scale), (optional_input, offset),
         (value<bool>, sqrt_mode), (text, round_mode), (value<int32_t>, type),
         (value<int32_t>, axis), (codes, y)) {
  add_affine(call, x, scale, offset, sqrt_mode, round_mode, type, axis, y);
}

}  // namespace stridewise::ascend::operators
