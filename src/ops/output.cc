#include "ops/output.h"

#include "core/fail.h"
#include "core/overlap.h"
#include "core/shape.h"

namespace stridewise {

Tensor new_output(const Dims& shape, DType dtype, const View& input) {
  return with_context("output", [&] {
    const Layout layout = layout_like(input.shape(), input.strides());
    return Tensor::empty_on(input.device(), shape, dtype, layout);
  });
}

void check_output(const View& out, const Dims& shape, DType dtype) {
  if (out.shape() != shape) {
    fail("out must have shape ", shape, ", got ", out.shape());
  }
  if (out.dtype() != dtype) {
    fail("out must have type ", dtype, ", got ", out.dtype());
  }
  if (overlaps_itself(out)) {
    fail("out overlaps itself: shape ", out.shape(), " with strides ", out.strides(),
         " names some element twice");
  }
}

void check_apart(const View& out, const View& argument, std::string_view name) {
  if (overlap(out, argument)) {
    fail("out (shape ", out.shape(), ", strides ", out.strides(), ") overlaps ", name, " (shape ",
         argument.shape(), ", strides ", argument.strides(), ") in memory");
  }
}

}  // namespace stridewise
