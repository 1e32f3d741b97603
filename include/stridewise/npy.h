// Tensors in NumPy's .npy files.

#pragma once

#include <optional>
#include <string>

#include "stridewise/export.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise {

/// Reads what `numpy.save` wrote. A file in Fortran order gives a tensor with those strides.
///
/// If `dtype` is given, the elements must have that type: nothing is converted. It is needed for
/// the types that NumPy lacks, such as bfloat16, which a file holds as unsigned integers.
STRIDEWISE_API Tensor load(const std::string& path, std::optional<DType> dtype = std::nullopt);

/// Writes any view on the CPU for `numpy.load`, at exactly `path`. The file appears whole or not at
/// all, so after an error an older one is as it was.
STRIDEWISE_API void save(const std::string& path, const View& view);

}  // namespace stridewise
