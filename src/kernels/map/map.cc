#include "kernels/map/map.h"

#include "kernels/map/rows.h"
#include "kernels/simd/vector_math.h"

namespace stridewise::kernels {
namespace {

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
HWY_INLINE Floats gelu_tanh(Floats x) {
  constexpr float slope = 1.5957691f;  // 2 sqrt(2 / pi)
  return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), slope * 0.044715f, slope))));
}

// max(x, 0) + log(1 + e) for e = exp(-|x|), by the series of 2 atanh(e / (2 + e)).
HWY_INLINE Floats softplus(Floats x) {
  const Floats decay = exp(hn::Neg(hn::Abs(x)));
  const Floats ratio = hn::Div(decay, hn::Add(decay, splat(2)));
  const Floats series = polynomial(hn::Mul(ratio, ratio), 2.0f / 13, 2.0f / 11, 2.0f / 9, 2.0f / 7,
                                   2.0f / 5, 2.0f / 3, 2.0f);
  return hn::MulAdd(ratio, series, at_least(x, splat(0)));
}

HWY_INLINE Floats softsign(Floats x) {
  return hn::Div(x, hn::Add(hn::Abs(x), splat(1)));
}

// tanh(log(1 + e)) is n / (n + 2) for n = e (e + 2).
HWY_INLINE Floats mish(Floats x) {
  const Floats growth = exp(at_most(x, splat(20)));
  const Floats numerator = hn::Mul(growth, hn::Add(growth, splat(2)));
  return hn::Mul(x, hn::Div(numerator, hn::Add(numerator, splat(2))));
}

HWY_INLINE Floats selu(Floats x, const Constants& constants) {
  const Floats exponent = hn::Mul(at_most(x, splat(0)), constants.gamma);
  const Floats curve = hn::Mul(constants.alpha, expm1_of_negative(exponent));
  return hn::Mul(constants.beta, if_negative(x, curve, x));
}

HWY_INLINE Floats soft_ramp(Floats x, const Constants& constants) {
  const Floats scaled = hn::Mul(x, constants.alpha);
  return hn::IfThenElse(hn::Gt(scaled, constants.beta), x,
                        hn::Div(softplus(scaled), constants.alpha));
}

HWY_INLINE Floats threshold(Floats x, const Constants& constants) {
  return hn::IfThenElse(hn::Le(x, constants.alpha), constants.beta, x);
}

HWY_INLINE Floats sign(Floats x) {
  return if_negative(x, splat(-1), hn::IfThenElse(hn::Gt(x, splat(0)), splat(1), x));
}

HWY_INLINE Floats swish(Floats x, const Constants& constants) {
  return hn::Mul(x, sigmoid(hn::Mul(x, constants.alpha)));
}

HWY_INLINE Floats thresholded_relu(Floats x, const Constants& constants) {
  return hn::IfThenElseZero(hn::Gt(x, constants.alpha), x);
}

HWY_INLINE Floats affine(Floats x, const Constants& constants) {
  return hn::MulAdd(x, constants.alpha, constants.beta);
}

HWY_INLINE Floats over(Floats x, const Constants& constants) {
  return hn::Div(x, constants.alpha);
}

HWY_INLINE Floats between(Floats x, const Constants& constants) {
  return clamp(x, constants.alpha, constants.beta);
}

HWY_INLINE Floats one_if(hn::Mask<hn::ScalableTag<float>> holds) {
  return hn::IfThenElseZero(holds, splat(1));
}

HWY_INLINE Floats where(Floats condition, Floats x, Floats y) {
  return hn::IfThenElse(hn::Eq(condition, splat(0)), y, x);
}

HWY_INLINE Floats is_infinite(Floats x, const Constants& constants) {
  const Floats wanted = if_negative(x, constants.alpha, constants.beta);
  return hn::IfThenElseZero(hn::And(hn::IsInf(x), hn::Ne(wanted, splat(0))), splat(1));
}

HWY_INLINE Floats scaled_tanh(Floats x, const Constants& constants) {
  return hn::Mul(constants.alpha, tanh(hn::Mul(x, constants.beta)));
}

HWY_INLINE Floats minimum(Floats x, Floats y) {
  return hn::IfThenElse(hn::IsNaN(y), y, at_most(x, y));
}

HWY_INLINE Floats maximum(Floats x, Floats y) {
  return hn::IfThenElse(hn::IsNaN(y), y, at_least(x, y));
}

HWY_INLINE Floats prelu(Floats x, Floats slope) {
  return if_negative(x, hn::Mul(x, slope), x);
}

// Multiplying by the scale's reciprocal would be faster, but would move ties.
HWY_INLINE Floats quantize(Floats x, Floats scale, Floats zero_point) {
  return hn::Add(hn::Round(hn::Div(x, scale)), zero_point);
}

HWY_INLINE Floats dequantize(Floats x, Floats scale, Floats zero_point) {
  return hn::Mul(hn::Sub(x, zero_point), scale);
}

HWY_INLINE Floats normalize(Floats x, Floats mean, Floats factor, Floats bias) {
  return hn::MulAdd(hn::Sub(x, mean), factor, bias);
}

HWY_INLINE Floats recentre(Floats g, Floats mean, Floats h, Floats slope, Floats factor) {
  return hn::Mul(hn::NegMulAdd(h, slope, hn::Sub(g, mean)), factor);
}

HWY_INLINE Floats exp_share(Floats x, Floats peak, Floats sum) {
  return hn::Div(exp(hn::Sub(x, peak)), sum);
}

HWY_INLINE Floats damp(Floats x, Floats squares, const Constants& constants) {
  const Floats root = hn::Sqrt(hn::MulAdd(squares, constants.alpha, constants.gamma));
  return hn::Div(x, hn::Mul(root, hn::Sqrt(root)));
}

void scale_rows(const float* source, const float* factors, float* destination, int64_t rows,
                int64_t length, int64_t stride) {
  for (int64_t row = 0; row < rows; ++row) {
    const Floats factor = splat(factors[row]);
    map_floats(source + row * stride, destination + row * stride, length,
               [&](Floats x) STRIDEWISE_INLINE { return hn::Mul(x, factor); });
  }
}

void scale_lines(const ScaledLines& given) {
  const ScaledLines all = given;
  for (int64_t line = 0; line < all.lines; ++line) {
    const float* const source = all.source + all.source_offsets[line];
    float* const destination = all.destination + all.destination_offsets[line];
    for_each_vector(all.length, [&](auto place) STRIDEWISE_INLINE {
      place.store(hn::Mul(place.load(floats, source), place.load(floats, all.factors)), floats,
                  destination);
    });
  }
}

constexpr MapKernels all_kernels = {
    .abs = unary<[](Floats x) { return hn::Abs(x); }>,
    .negate = unary<[](Floats x) { return hn::Neg(x); }>,
    .sign = unary<sign>,
    .sqrt = unary<[](Floats x) { return hn::Sqrt(x); }>,
    .reciprocal = unary<[](Floats x) { return hn::Div(splat(1), x); }>,
    .exp = unary<exp>,
    .erf = unary<erf>,
    .floor = unary<[](Floats x) { return hn::Floor(x); }>,
    .ceil = unary<[](Floats x) { return hn::Ceil(x); }>,
    .round = unary<[](Floats x) { return hn::Round(x); }>,
    .gelu_tanh = unary<gelu_tanh>,
    .softplus = unary<softplus>,
    .softsign = unary<softsign>,
    .mish = unary<mish>,
    .selu = unary<selu>,
    .soft_ramp = unary<soft_ramp>,
    .threshold = unary<threshold>,
    .swish = unary<swish>,
    .thresholded_relu = unary<thresholded_relu>,
    .affine = unary<affine>,
    .over = unary<over>,
    .between = unary<between>,
    .is_nan = unary<[](Floats x) { return hn::IfThenElseZero(hn::IsNaN(x), splat(1)); }>,
    .is_infinite = unary<is_infinite>,
    .scaled_tanh = unary<scaled_tanh>,
    .add = binary<[](Floats x, Floats y) { return hn::Add(x, y); }>,
    .subtract = binary<[](Floats x, Floats y) { return hn::Sub(x, y); }>,
    .multiply = binary<[](Floats x, Floats y) { return hn::Mul(x, y); }>,
    .divide = binary<[](Floats x, Floats y) { return hn::Div(x, y); }>,
    .minimum = binary<minimum>,
    .maximum = binary<maximum>,
    .prelu = binary<prelu>,
    .equal = binary<[](Floats x, Floats y) { return one_if(hn::Eq(x, y)); }>,
    .less = binary<[](Floats x, Floats y) { return one_if(hn::Lt(x, y)); }>,
    .less_or_equal = binary<[](Floats x, Floats y) { return one_if(hn::Le(x, y)); }>,
    .differ = binary<[](Floats x, Floats y) { return one_if(hn::Not(hn::Eq(x, y))); }>,
    .at_least = binary<at_least>,
    .at_most = binary<at_most>,
    .clip = ternary<clamp>,
    .quantize = ternary<quantize>,
    .dequantize = ternary<dequantize>,
    .where = ternary<where>,
    .normalize = map_rows<normalize, 0, 1, 2, 3>,
    .recentre = map_rows<recentre, 0, 1, 2, 3, 4>,
    .exp_share = ternary<exp_share>,
    .damp = binary<damp>,
    .scale_rows = scale_rows,
    .scale_lines = scale_lines,
};

}  // namespace

template <>
const MapKernels& MapKernels::compiled_for<this_isa>() {
  return all_kernels;
}

}  // namespace stridewise::kernels
