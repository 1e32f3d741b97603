// Adds two rows of 8-bit integers without their real values leaving the registers.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"
#include "kernels/map/convert.h"

namespace stridewise::kernels {

/// The very float32 operations of dequantising, adding, clipping and quantising.
struct QuantizedAdd {
  ByteCodec first;
  ByteCodec second;
  ByteCodec result;
  float lowest;
  float highest;
};

struct QuantizedAddKernels {
  template <Isa>
  static const QuantizedAddKernels& compiled_for();

  void (*add)(const QuantizedAdd& rule, const std::byte* first, const std::byte* second,
              std::byte* result, int64_t count);
};

}  // namespace stridewise::kernels
