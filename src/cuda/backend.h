// All that the library asks of a GPU. One back end is linked in, and defines `cuda_device_count`
// too: CUDA's runtime, one that refuses in a build without CUDA, or the tests' emulator.
//
// Work is queued on `current_stream()`. Every function throws if the GPU cannot be used.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "stridewise/device.h"

namespace stridewise::cuda {

std::shared_ptr<std::byte> allocate(Device device, int64_t bytes);

/// Sets bytes on the GPU to zero.
void clear(Device device, std::span<std::byte> bytes);

}  // namespace stridewise::cuda
