// The public function for resizing.

#include "core/device.h"
#include "ops/output.h"
#include "ops/resample/plan.h"
#include "ops/resample/resize.h"
#include "runtime/memory.h"
#include "stridewise/resize.h"

namespace stridewise {

Tensor resize(const View& x, const Dims& sizes) {
  return with_context("resize", [&] {
    require_cpu(x, "x");
    if (sizes.empty() || sizes.size() > x.rank()) {
      fail("sizes must have 1 to ", x.rank(), " entries for shape ", x.shape(), ", got ", sizes);
    }

    ResizeOptions options = {.sizes = sizes,
                             .interpolation = Interpolation::linear,
                             .antialias = true,
                             .exclude_outside = true};
    for (int axis = x.rank() - sizes.size(); axis < x.rank(); ++axis) {
      options.axes.push_back(axis);
    }

    const Resizing resizing(TensorSpec::of(x), options);
    Tensor out = new_output(resizing.output_shape(), x.dtype(), x);
    if (out.size() > 0) {
      const ResamplePlan plan(TensorSpec::of(x), TensorSpec::of(out), resizing.filter());
      plan.run(x, out, Buffer(plan.scratch_bytes()).data());
    }
    return out;
  });
}

}  // namespace stridewise
