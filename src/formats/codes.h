// Elements as the unsigned integers that hold their bits.

#pragma once

#include <optional>
#include <string_view>

#include "stridewise/dtype.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise::formats {

/// The bytes that an element takes when it shares none: 1 for the 4-bit types.
inline int code_bytes(DType dtype) {
  return (element_bits(dtype) + 7) / 8;
}

/// The elements of a view in row-major order, `code_bytes` each. This copies them only if they do
/// not lie that way already, so the view's storage must outlive it.
class DenseCodes {
 public:
  explicit DenseCodes(const View& view);

  std::string_view bytes() const { return bytes_; }

 private:
  std::optional<Tensor> copy_;
  std::string_view bytes_;
};

/// A tensor of a 4-bit type, from a row-major uint8 tensor with one code in each element.
Tensor pack_codes(const Tensor& codes, DType dtype);

/// The inverse, for any view of a 4-bit type.
Tensor unpack_codes(const View& view);

}  // namespace stridewise::formats
