#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

struct HashKernels {
  template <Isa>
  static const HashKernels& compiled_for();

  /// Of at least one byte, at any address.
  uint64_t (*hash)(const std::byte* bytes, int64_t count);
};

}  // namespace stridewise::kernels
