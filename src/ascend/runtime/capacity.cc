#include "ascend/runtime/capacity.h"

#include <array>

#include "ascend/runtime/boundary.h"
#include "ascend/runtime/settings.h"

namespace stridewise::ascend {

namespace {

std::array<size_t, most_devices> taken_bytes;

}  // namespace

size_t free_bytes(int device) {
  return settings().device_bytes - taken_bytes[device];
}

Charge::Charge(int device, size_t bytes) : device_(device), bytes_(bytes) {
  if (bytes > free_bytes(device)) {
    fail_with(ACL_ERROR_RT_MEMORY_ALLOCATION, "device ", device, " is out of memory: ", bytes,
              " bytes are needed, and ", free_bytes(device), " of ", settings().device_bytes,
              " are free (STRIDEWISE_DEVICE_MEMORY)");
  }
  taken_bytes[device] += bytes;
}

Charge::~Charge() {
  taken_bytes[device_] -= bytes_;
}

}  // namespace stridewise::ascend
