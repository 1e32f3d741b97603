#include "ascend/operators/filters.h"

#include "ascend/operators/windows.h"
#include "ops/gradient/pools.h"
#include "ops/resample/plan.h"

namespace stridewise::ascend::operators {

Operand checked_images(const Operand& out, const Operand& self, const Dims& shape) {
  out.channels_first().expect_shape({shape.end() - self.rank(), shape.end()});
  return out.as_images(shape.size() - 2);
}

Dims resized_shape(const Operand& x, const Dims& output_size) {
  const Dims given(x.shape.begin() + 2, x.shape.end());
  const Dims sizes = per_axis(output_size, given.size(), "output_size");
  if (std::min(std::ranges::min(given), std::ranges::min(sizes)) < 1) {
    fail("the height and width must be positive, in self and in output_size; got ", given, " and ",
         sizes);
  }
  Dims shape = x.shape;
  std::ranges::copy(sizes, shape.begin() + 2);
  return shape;
}

void add_filter(Call& call, const Operand& x, const Operand& out, MakeFilter filter) {
  if (out.expect_type(x.dtype).size() > 0) {
    call.add_step(ResamplePlan(x, out, filter()), {x}, {out});
  }
}

void add_filter_gradient(Call& call, const Operand& dy, const Operand& dx, MakeFilter forward) {
  add_filter(call, dy.expect_floats(), dx, [&] { return transposed_filter(forward(), dx.shape); });
}

}  // namespace stridewise::ascend::operators
