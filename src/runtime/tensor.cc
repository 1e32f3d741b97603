#include "stridewise/tensor.h"

#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "cuda/backend.h"
#include "runtime/memory.h"

namespace stridewise {

Tensor Tensor::empty_on(Device device, const Dims& shape, DType dtype, Layout layout) {
  if (device.is_cpu()) {
    return empty(shape, dtype, layout);
  }

  const int64_t bytes = byte_count(shape, dtype);
  const std::shared_ptr<std::byte> memory = cuda::allocate(device, bytes);
  if (is_packed(dtype) && bytes > 0) {
    static constexpr std::byte zero{0};
    cuda::copy_bytes(device, memory.get() + bytes - 1, &zero, 1);
    cuda::wait(device);
  }

  const std::span storage(memory.get(), bytes);
  return {MutableView(device, storage, dtype, shape, dense_strides(shape, layout)), memory};
}

Tensor Tensor::empty(const Dims& shape, DType dtype, Layout layout) {
  const int64_t bytes = byte_count(shape, dtype);

  std::shared_ptr<Buffer> buffer;
  try {
    buffer = std::make_shared<Buffer>(bytes);
  } catch (const Error& error) {
    fail("shape ", shape, " of ", dtype, " is too large: ", error.what());
  }

  // No operator writes the spare half of the last byte, and file formats want it zero.
  if (is_packed(dtype) && bytes > 0) {
    buffer->data()[bytes - 1] = std::byte{0};
  }

  const std::span storage(buffer->data(), bytes);
  return {MutableView(storage, dtype, shape, dense_strides(shape, layout)), std::move(buffer)};
}

}  // namespace stridewise
