// What happens to finished sums of any type, in a product or a convolution:
//
//     output = convert(activation(scale * (sum + bias) + residual))
//
// A convolution can also add the residual after the activation.
//
// A kernel always applies the bias, and an integer one the scale. It does the rest in its registers
// where it can. Otherwise it leaves float32 in scratch, and `apply` goes on from there.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/gemm/integer.h"
#include "stridewise/activation.h"
#include "stridewise/dtype.h"

namespace stridewise {

struct ByteMap;

/// An element type. One of 8 bits stands for `scale * (element - zero_point)`.
struct Encoding {
  DType dtype = DType::float32;
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const Encoding&) const = default;
};

struct Epilogue {
  bool has_curve() const {
    return activation.kind != Activation::Kind::none && activation.kind != Activation::Kind::clip;
  }

  /// Whether an integer kernel can do it all. Quantising is monotonic, so a clip only narrows the
  /// range that it saturates to.
  bool suits_integer_kernel() const { return !residual && !has_curve(); }

  /// What an integer kernel multiplies a sum by, if its operands have these scales.
  float sum_scale(float a_scale, float b_scale) const;

  /// That kernel's share of the work. Its factors are the above, or null for int32 sums.
  kernels::IntegerEpilogue for_integer_kernel(const kernels::SumScales& scales) const;

  /// Turns `count` sums into as many elements of the output, at the same address. `addends` holds
  /// the residual's elements.
  void apply(float* sums, const std::byte* addends, int64_t count, Isa isa) const;

  /// The same where the sums, the residual and the output are all float64.
  void apply(double* sums, const std::byte* addends, int64_t count, Isa isa) const;

  std::optional<Encoding> residual = std::nullopt;
  Activation activation = {};
  Encoding output = {};

  /// Whether the residual is added after the activation. Only for floating-point sums and outputs.
  bool activates_first = false;

  /// What then happens to an 8-bit output. Its sum's second operand lies where a residual would.
  const ByteMap* byte_map = nullptr;

 private:
  kernels::IntegerEpilogue quantizer(const kernels::SumScales& scales) const;
};

}  // namespace stridewise
