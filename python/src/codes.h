// Arrays of unsigned codes, which stand for a type that NumPy cannot name.

#pragma once

#include "arguments.h"
#include "array.h"
#include "core/fail.h"

namespace stridewise::python {

inline bool is_unsigned(DType dtype) {
  return dtype == DType::uint8 || dtype == DType::uint16 || dtype == DType::uint32 ||
         dtype == DType::uint64;
}

/// What the elements of `x` mean, given the argument `dtype`.
inline DType meaning_of(const Array& x, nb::handle dtype) {
  if (dtype.is_none()) {
    return x.dtype;
  }

  const DType meaning = parse_dtype(to_text(dtype, "dtype"));
  const int bits = element_bits(stored_type(meaning));
  if (meaning != x.dtype && !(is_unsigned(x.dtype) && element_bits(x.dtype) == bits)) {
    fail("dtype ", meaning, " needs x to hold uint", bits, " codes, got ", x.dtype);
  }
  return meaning;
}

/// Whether `value`, read from `object`, is one more code of `x`. A Python integer is held as 64
/// bits too, but is always a number.
inline bool is_code(nb::handle object, const Scalar& value, const Array& x) {
  return value.dtype() == x.dtype && !PyLong_Check(object.ptr());
}

}  // namespace stridewise::python
