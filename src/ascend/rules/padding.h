// The limits on padding that aclnn and GE have, and the engine does not. Each check takes the name
// that its interface has for the argument.

#pragma once

#include <algorithm>
#include <string_view>

#include "ascend/runtime/product.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "stridewise/padding.h"

namespace stridewise::ascend {

inline void check_product_pads(const Product& product, DType dtype, std::string_view name) {
  if (!product.supports(dtype)) {
    fail(name, " has type ", dtype, ", which ", product.name, " (", product.line, ") cannot pad");
  }
}

/// A pad never splits a byte of 4-bit elements.
inline void check_whole_bytes(DType dtype, const Padding& last_axis, std::string_view name) {
  if (is_packed(dtype) && (last_axis.before % 2 != 0 || last_axis.after % 2 != 0)) {
    fail(name, " must be even for ", dtype, ", got ", last_axis.before, " and ", last_axis.after);
  }
}

/// The engine would go on mirroring or wrapping, but these interfaces make one copy at most.
inline void check_single_copy(PadMode mode, int64_t size, const Padding& padding,
                              std::string_view name) {
  const int64_t most = mode == PadMode::reflect ? size - 1 : size;
  if (std::max(padding.before, padding.after) > most) {
    fail(name, " must be at most ", most, " on an axis of size ", size, ", got (", padding.before,
         ", ", padding.after, ")");
  }
}

}  // namespace stridewise::ascend
