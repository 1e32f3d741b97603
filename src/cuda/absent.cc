// The back end of a build without CUDA.

#include "core/fail.h"
#include "cuda/backend.h"
#include "stridewise/cuda.h"

namespace stridewise {

int cuda_device_count() {
  return 0;
}

namespace cuda {
namespace {

[[noreturn]] void refuse(Device device) {
  fail(device, " cannot be used: this build of Stridewise lacks the CMake option STRIDEWISE_CUDA");
}

}  // namespace

std::shared_ptr<std::byte> allocate(Device device, int64_t /*bytes*/) {
  refuse(device);
}

bool owns(Device device, const void* /*address*/) {
  refuse(device);
}

void copy_bytes(Device device, void* /*destination*/, const void* /*source*/, int64_t /*bytes*/) {
  refuse(device);
}

void launch(Device device, const AnyPadJob& /*job*/) {
  refuse(device);
}

void wait(Device device) {
  refuse(device);
}

}  // namespace cuda
}  // namespace stridewise
