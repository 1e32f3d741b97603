#pragma once

#include <cstdint>

#include "ops/tensor_spec.h"

namespace stridewise {

/// A view with the right geometry and no data behind it. It must never be read.
inline View stand_in(const TensorSpec& spec) {
  // An address that is never mapped, with room below it for negative strides.
  const auto* nowhere = reinterpret_cast<const void*>(uintptr_t{1} << 62);
  return View::from_pointer(nowhere, spec.dtype, spec.shape, spec.strides);
}

}  // namespace stridewise
