// All that the library asks of a GPU. One back end is linked in, and defines `cuda_device_count`
// too: CUDA's runtime, one that refuses in a build without CUDA, or the tests' emulator.
//
// Work is queued on `current_stream()`. Every function throws if the GPU cannot be used.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "cuda/pad_job.h"
#include "stridewise/device.h"

namespace stridewise::cuda {

/// Freeing the memory waits for the work that is queued.
std::shared_ptr<std::byte> allocate(Device device, int64_t bytes);

/// Whether `address` is in this GPU's memory. A kernel that was given any other would fault, and
/// leave the GPU unusable for the rest of the process.
bool owns(Device device, const void* address);

/// Queues a copy within the GPU's memory, or between that and the CPU's.
void copy_bytes(Device device, void* destination, const void* source, int64_t bytes);

void launch(Device device, const AnyPadJob& job);

/// Returns when the stream's work has ended.
void wait(Device device);

}  // namespace stridewise::cuda
