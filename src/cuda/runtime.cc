// The back end on CUDA's runtime. That is linked statically, and looks for the driver only when it
// is first called, so the library loads on a machine that has none.

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <exception>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "cuda/backend.h"
#include "cuda/pad_kernel.h"
#include "cuda/stream.h"

namespace stridewise {
namespace {

// The runtime also keeps a failure for the next caller of cudaGetLastError, who in a static build
// is the application, checking a launch of its own.
bool succeeds(cudaError_t status) {
  if (status != cudaSuccess) {
    cudaGetLastError();
  }
  return status == cudaSuccess;
}

}  // namespace

int cuda_device_count() {
  int count = 0;
  return succeeds(cudaGetDeviceCount(&count)) ? count : 0;
}

namespace cuda {
namespace {

template <class... Parts>
void check(cudaError_t status, Device device, const Parts&... what) {
  if (!succeeds(status)) {
    fail(device, " ", what..., ": ", cudaGetErrorString(status));
  }
}

// For when the runtime has loaded the driver, which is then never unloaded.
template <class Function>
Function* driver_function(const char* name) {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return driver == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(driver, name));
}

// The current GPU belongs to the calling thread, which gets its own back. A thread that has chosen
// none reports GPU 0, and cudaSetDevice would start a context there, at a cost of hundreds of
// megabytes. So what is saved and restored is the driver's current context, which may be null.
class CurrentDevice {
 public:
  explicit CurrentDevice(Device device) {
    int current = 0;
    check(cudaGetDevice(&current), device, "cannot be used");
    if (current == device.index()) {
      return;
    }

    static const auto get = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
    static const auto set = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
    if (get != nullptr && get(&previous_) == CUDA_SUCCESS) {
      restore_ = set;
    }
    check(cudaSetDevice(device.index()), device, "cannot be used");
  }

  ~CurrentDevice() {
    if (restore_ != nullptr) {
      restore_(previous_);
    }
  }

  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;

 private:
  CUcontext previous_ = nullptr;
  decltype(cuCtxSetCurrent)* restore_ = nullptr;
};

// Even cudaFree starts a context on the current GPU.
void release(Device device, void* memory) noexcept {
  try {
    const CurrentDevice current(device);
    succeeds(cudaFree(memory));
  } catch (const std::exception&) {
    // The process is ending, and the runtime has freed everything.
  }
}

}  // namespace

std::shared_ptr<std::byte> allocate(Device device, int64_t bytes) {
  const CurrentDevice current(device);

  // Whole words, since 4-bit elements are written by atomic operations on those.
  void* memory = nullptr;
  check(cudaMalloc(&memory, static_cast<size_t>(divide_up(bytes, 4)) * 4), device,
        "cannot allocate ", bytes, " bytes");
  return {static_cast<std::byte*>(memory), [device](void* block) { release(device, block); }};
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
