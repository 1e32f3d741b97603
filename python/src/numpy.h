// NumPy arrays, read through NumPy's C API: DLPack is slower and cannot carry ml_dtypes' types.

#pragma once

#include "array.h"

namespace stridewise::python {

bool is_numpy_array(nb::handle object);
bool is_numpy_scalar(nb::handle object);

/// Reads an array, or a scalar as an array of rank 0.
Array from_numpy(nb::handle object);

nb::object to_numpy(Tensor stored, DType dtype);

}  // namespace stridewise::python
