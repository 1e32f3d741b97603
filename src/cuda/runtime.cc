// The back end on CUDA's runtime. That is linked statically, and looks for the driver only when it
// is first called, so the library loads on a machine that has none.

#include <cuda_runtime_api.h>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "cuda/backend.h"
#include "cuda/pad_kernel.h"
#include "cuda/stream.h"

namespace stridewise {

int cuda_device_count() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

namespace cuda {
namespace {

template <class... Parts>
void check(cudaError_t status, Device device, const Parts&... what) {
  if (status != cudaSuccess) {
    fail(device, " ", what..., ": ", cudaGetErrorString(status));
  }
}

// The current GPU belongs to the calling thread, which gets its own back.
class CurrentDevice {
 public:
  explicit CurrentDevice(Device device) : wanted_(device.index()) {
    check(cudaGetDevice(&previous_), device, "cannot be used");
    if (previous_ != wanted_) {
      check(cudaSetDevice(wanted_), device, "cannot be used");
    }
  }

  ~CurrentDevice() {
    if (previous_ != wanted_) {
      cudaSetDevice(previous_);
    }
  }

  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;

 private:
  int wanted_;
  int previous_ = 0;
};

}  // namespace

std::shared_ptr<std::byte> allocate(Device device, int64_t bytes) {
  const CurrentDevice current(device);

  // Whole words, since 4-bit elements are written by atomic operations on those.
  void* memory = nullptr;
  check(cudaMalloc(&memory, static_cast<size_t>(divide_up(bytes, 4)) * 4), device,
        "cannot allocate ", bytes, " bytes");
  return {static_cast<std::byte*>(memory), cudaFree};
}

bool owns(Device device, const void* address) {
  const CurrentDevice current(device);
  cudaPointerAttributes attributes = {};
  check(cudaPointerGetAttributes(&attributes, address), device, "cannot be used");
  return attributes.type == cudaMemoryTypeManaged ||
         (attributes.type == cudaMemoryTypeDevice && attributes.device == device.index());
}

void copy_bytes(Device device, void* destination, const void* source, int64_t bytes) {
  const CurrentDevice current(device);
  check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, current_stream()), device,
        "cannot copy ", bytes, " bytes");
}

void launch(Device device, const AnyPadJob& job) {
  const CurrentDevice current(device);
  check(launch_pad_kernel(job, current_stream()), device, "cannot launch the kernel");
}

void wait(Device device) {
  const CurrentDevice current(device);
  check(cudaStreamSynchronize(current_stream()), device, "failed in work that was queued");
}

}  // namespace cuda
}  // namespace stridewise
