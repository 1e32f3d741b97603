// CuPy arrays: DLPack, plus what DLPack cannot say about streams and allocation.

#pragma once

#include "array.h"
#include "stridewise/pad.h"

namespace stridewise::python {

bool is_cupy_array(nb::handle object);

/// The array is ready for work on `cupy_stream`.
Array from_cupy(nb::handle array);

/// The stream on which CuPy would queue its own work for this array's GPU.
uintptr_t cupy_stream(nb::handle array);

/// An array from CuPy's own pool, of the type and on the GPU of `like`.
Allocation new_cupy_array(nb::handle like, const PaddedLayout& layout);

}  // namespace stridewise::python
