// What precedes the elements in a .npy file: a signature, a version and a Python dictionary.

#pragma once

#include <string>
#include <string_view>

#include "formats/input_file.h"
#include "stridewise/dims.h"

namespace stridewise::formats {

inline constexpr std::string_view npy_signature = "\x93NUMPY";

struct NpyHeader {
  /// NumPy's byte order, kind and width in bytes, as in "<f4".
  std::string descr;
  bool fortran_order = false;
  Dims shape;
};

/// Reads version 1, 2 or 3 from a file that starts with the signature.
NpyHeader read_npy_header(InputFile& file);

/// Writes version 1, which every NumPy reads.
std::string encode_npy_header(const NpyHeader& header);

}  // namespace stridewise::formats
