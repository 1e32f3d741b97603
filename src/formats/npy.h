// NumPy's file format.
//
// It has no name for bfloat16 or for the 8-bit and 4-bit floats. Those travel as unsigned integers
// that hold their codes, with one 4-bit code to a byte.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/input_file.h"
#include "formats/output_file.h"
#include "stridewise/tensor.h"

namespace stridewise::formats {

/// Reads a file that starts with `npy_signature`. Fortran order gives a permuted tensor.
///
/// If `coded_type` is one of the unnamed types, unsigned integers of its width are taken as its
/// codes. So are the raw bytes that ml_dtypes saves, which cannot be read without it. That
/// error asks for `type_argument`, which is what the user knows `coded_type` as.
Tensor read_npy(InputFile& file, std::optional<DType> coded_type, std::string_view type_argument);

/// Writes any view, row-major and little-endian.
StagedFile stage_npy(const std::string& path, const View& view);

}  // namespace stridewise::formats
