#include "conv_type.h"

#include "core/fail.h"
#include "ops/conv/integer_range.h"

namespace stridewise::cli {
namespace {

// Up to these, the two types hold every integer.
constexpr double exact_in_float32 = 0x1p24;
constexpr double exact_in_float64 = 0x1p53 - 1;

}  // namespace

// Unless all agree on a float type, x sets the precision. Weights typed into NumPy are float64 or
// int64 by accident, which is no reason to double the size of the result.
DType conv_type(const View& x, const View& w, const std::optional<View>& bias,
                const Scalar& pad_value) {
  const double largest = largest_conv_integer(x, w, bias, pad_value);
  if (largest > exact_in_float64) {
    fail("conv: integers or their sums may reach 2^53, where float64 would round them; ",
         "save x and w as float64 if that is acceptable");
  }

  const DType dtype = x.dtype();
  if (dtype == DType::float64 || largest > exact_in_float32) {
    return DType::float64;
  }
  const bool all_agree = w.dtype() == dtype && bias.value_or(w).dtype() == dtype;
  return (dtype == DType::float16 || dtype == DType::bfloat16) && all_agree ? dtype
                                                                            : DType::float32;
}

}  // namespace stridewise::cli
