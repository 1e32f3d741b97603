// What pools and resizing share. Both are separable filters over images.

#pragma once

#include "ascend/operators/call.h"
#include "ops/resample/filter.h"

namespace stridewise::ascend::operators {

/// `out` as images, after a check of `shape` in the rank that the client gave `self`.
Operand checked_images(const Operand& out, const Operand& self, const Dims& shape);

/// The shape of these images at another size.
Dims resized_shape(const Operand& x, const Dims& output_size);

/// The filter is asked for only if there is something to write.
using MakeFilter = FunctionRef<SeparableFilter()>;

void add_filter(Call& call, const Operand& x, const Operand& out, MakeFilter filter);
void add_filter_gradient(Call& call, const Operand& dy, const Operand& dx, MakeFilter forward);

}  // namespace stridewise::ascend::operators
