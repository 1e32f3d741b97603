// Functions of two or more tensors that broadcast together.
//
// Integer results are exact but for wrapping around, and nothing traps: a quotient or remainder by
// zero is 0.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ops/elementwise/map.h"

namespace stridewise {

enum class Binary : uint8_t {
  add,
  subtract,
  multiply,
  divide,
  power,      ///< The exponent may be of another type.
  modulo,     ///< With the divisor's sign.
  remainder,  ///< With the dividend's sign.
  minimum,
  maximum,
  prelu,  ///< x < 0 ? x * y : x

  // For integers. A shift by a negative count, or by all the bits or more, moves every bit out.
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  shift_left,
  shift_right,  ///< It keeps the sign.

  // These give bool.
  equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  logical_and,
  logical_or,
  logical_xor,
};

constexpr bool gives_bool(Binary function) {
  return function >= Binary::equal;
}

inline DType binary_dtype(Binary function, DType x) {
  return gives_bool(function) ? DType::boolean : x;
}

/// The vectorised kernel for float32, or null if there is none.
MapKernel float_kernel(Binary function);

/// Throws unless the types are the same and the function is defined for them.
MapPlan plan_binary(Binary function, const TensorSpec& x, const TensorSpec& y,
                    const TensorSpec& out);

/// The type in which two others meet. A floating-point type beats any integer, and otherwise the
/// result holds both, except that int64 has to do for uint64 with a signed type.
DType promoted_type(DType first, DType second);

/// For inputs of any types, which are treated as `common` while they are read. Bool counts as 0
/// or 1.
MapPlan plan_mixed(Binary function, DType common, const TensorSpec& x, const TensorSpec& y,
                   const TensorSpec& out);

/// x + factor * y or x - factor * y, for `add` or `subtract`, with types as in `plan_mixed`.
MapPlan plan_scaled(Binary function, DType common, const TensorSpec& x, const TensorSpec& factor,
                    const TensorSpec& y, const TensorSpec& out);

/// min(max(x, lowest), highest), with at least one bound. The plan's inputs are those given. A
/// bound is one element, of the type of `x` or, if that is floating-point, of any such type.
MapPlan plan_clip(const TensorSpec& x, const std::optional<TensorSpec>& lowest,
                  const std::optional<TensorSpec>& highest, const TensorSpec& out);

MapPlan plan_where(const TensorSpec& condition, const TensorSpec& x, const TensorSpec& y,
                   const TensorSpec& out);

/// Combines two or more tensors from left to right.
class ChainPlan {
 public:
  ChainPlan(Binary function, std::span<const TensorSpec> inputs, const TensorSpec& out);

  /// The inputs' sum over their number.
  static ChainPlan mean(std::span<const TensorSpec> inputs, const TensorSpec& out);

  void run(const Operands& operands) const;

 private:
  std::vector<MapPlan> links_;
};

}  // namespace stridewise
