// The public function for changing a tensor's type.

#include "core/device.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "ops/elementwise/unary.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

Tensor cast_to(const View& x, DType dtype) {
  Tensor out = Tensor::empty(x.shape(), dtype);
  plan_cast(TensorSpec::of(x), TensorSpec::of(out), {}).run({x}, out);
  return out;
}

}  // namespace

Tensor convert(const View& x, DType dtype) {
  return with_context("convert", [&] {
    require_cpu(x, "x");
    if (x.dtype() == dtype) {
      return copy(x);
    }
    if (is_floating_point(dtype)) {
      return cast_to(x, dtype);
    }
    if (dtype == DType::boolean || is_packed(dtype) || element_bits(dtype) > 32) {
      fail("dtype must be a floating-point type or an integer of 8 to 32 bits, got ", dtype);
    }

    // A cast would cut fractions off, and would wrap integers that do not fit.
    const DType exact = compute_type(x.dtype()) == DType::float32 ? DType::float32 : DType::float64;
    const Tensor reals = cast_to(x, exact);
    const TensorSpec spec = TensorSpec::of(reals);
    Unary{Unary::Kind::round}.plan(spec, spec).run({reals}, reals);
    return cast_to(reals, dtype);
  });
}

}  // namespace stridewise
