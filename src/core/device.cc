#include "core/device.h"

#include "core/fail.h"

namespace stridewise {

Device Device::cuda(int index) {
  if (index < 0) {
    fail("a GPU's number must not be negative, got ", index);
  }
  return Device(index);
}

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : concatenate("cuda:", device.index());
}

void refuse_device(Device device, std::string_view name) {
  fail(name, " is on ", device, ", but only pad and copy run on a GPU; copy it to the CPU first");
}

}  // namespace stridewise
