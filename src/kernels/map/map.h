// Element-wise functions over rows of float32.

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

inline constexpr int max_map_inputs = 5;

/// A function's parameters, which are the same for every element.
struct MapConstants {
  double alpha = 0;
  double beta = 0;
  double gamma = 0;
};

/// Contiguous rows of one type and length. The output may be one of the inputs.
struct MapRows {
  const void* inputs[max_map_inputs];
  void* output;
  int64_t count;
  MapConstants constants;
};

using MapKernel = void (*)(const MapRows& rows);

/// Each line is multiplied by the same list of factors, perhaps in place.
struct ScaledLines {
  const float* source;
  const int64_t* source_offsets;
  float* destination;
  const int64_t* destination_offsets;
  int64_t lines;
  int64_t length;
  const float* factors;
};

struct MapKernels {
  template <Isa>
  static const MapKernels& compiled_for();

  MapKernel abs, negate, sign, sqrt, reciprocal, exp, erf, floor, ceil, round;
  MapKernel gelu_tanh, softplus, softsign, mish;
  MapKernel selu;              ///< beta * (x < 0 ? alpha * (exp(gamma * x) - 1) : x), for gamma > 0
  MapKernel soft_ramp;         ///< alpha * x > beta ? x : softplus(alpha * x) / alpha
  MapKernel threshold;         ///< x <= alpha ? beta : x
  MapKernel swish;             ///< x * sigmoid(alpha * x)
  MapKernel thresholded_relu;  ///< x > alpha ? x : 0
  MapKernel affine;            ///< alpha * x + beta
  MapKernel over;              ///< x / alpha
  MapKernel between;           ///< min(max(x, alpha), beta)
  MapKernel is_nan;
  MapKernel is_infinite;  ///< Below 0 only if alpha is not 0, and above only if beta is not.
  MapKernel scaled_tanh;  ///< alpha * tanh(beta * x)

  MapKernel add, subtract, multiply, divide, minimum, maximum, prelu;

  MapKernel equal, less, less_or_equal, differ;  ///< 1 or 0.

  /// Of x and its bounds. Unlike `minimum` and `maximum`, these ignore a bound that is NaN.
  MapKernel at_least, at_most, clip;

  MapKernel quantize;    ///< round(x / scale) + zero_point
  MapKernel dequantize;  ///< (x - zero_point) * scale, with the inputs in the order of `quantize`.
  MapKernel where;       ///< condition != 0 ? x : y
  MapKernel normalize;   ///< (x - mean) * factor + bias
  MapKernel recentre;    ///< (g - mean - h * slope) * factor, with the inputs in that order
  MapKernel exp_share;   ///< exp(x - peak) / sum
  MapKernel damp;        ///< x / (gamma + alpha * squares)^0.75

  /// Multiplies each row by a factor of its own.
  void (*scale_rows)(const float* source, const float* factors, float* destination, int64_t rows,
                     int64_t length, int64_t stride);

  void (*scale_lines)(const ScaledLines& lines);
};

}  // namespace stridewise::kernels
