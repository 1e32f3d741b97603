// The Ascend products that the libraries can behave as.

#pragma once

#include <string>
#include <string_view>

#include "stridewise/dtype.h"
#include "stridewise/export.h"

namespace stridewise::ascend {

struct STRIDEWISE_API Product {
  /// The chip, such as "Ascend910B4".
  std::string name;

  /// Such as "Atlas A2".
  std::string_view line;

  bool has_bfloat16 = false;

  /// HiFloat8, and the 8-bit and 4-bit floats.
  bool has_narrow_floats = false;

  /// Whether PadV2 takes this type here. No such table is published for other operators.
  bool supports(DType dtype) const;
};

/// Takes any chip of a known family, or a product line, in any letter case. Otherwise it throws an
/// error that names `setting` and lists the products.
STRIDEWISE_API Product find_product(std::string_view name, std::string_view setting);

/// The product that STRIDEWISE_SOC names. Throws if it names none.
STRIDEWISE_API const Product& selected_product();

}  // namespace stridewise::ascend
