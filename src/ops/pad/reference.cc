#include "ops/pad/reference.h"

#include "core/shape.h"
#include "ops/pad/geometry.h"

namespace stridewise {

Tensor reference_pad(const View& x, const Pads& pads, const PadOptions& options) {
  Tensor out = Tensor::empty(padded_shape(x.shape(), pads, options.mode), x.dtype());
  const Scalar fill = fill_element(options.mode, options.value, x.dtype());

  for_each_index(out.shape(), [&](const Dims& position) {
    Dims index;
    for (int number = 0; number < x.rank(); ++number) {
      const Axis axis{.size = x.shape()[number], .padding = pads[number], .mode = options.mode};
      if (const auto found = axis.index(position[number])) {
        index.push_back(*found);
      }
    }
    out.set(position, index.size() == x.rank() ? x.at(index) : fill);
  });
  return out;
}

}  // namespace stridewise
