#include "array.h"

#include <utility>

#include "core/fail.h"
#include "cupy.h"
#include "dlpack.h"
#include "numpy.h"
#include "objects.h"
#include "torch.h"

namespace stridewise::python {
namespace {

Array from_any_framework(nb::handle object, Devices devices) {
  if (is_numpy_array(object)) {
    return from_numpy(object);
  }
  if (is_torch_tensor(object)) {
    return from_torch(object, devices);
  }
  if (devices == Devices::cpu_or_gpu && is_cupy_array(object)) {
    return from_cupy(object);
  }
  if (is_dlpack_tensor(object)) {
    return from_dlpack(object);
  }
  fail("expected a NumPy array or a DLPack tensor, got ", class_name(object));
}

}  // namespace

Array to_array(nb::handle object, std::string_view name, FourBitTypes four_bit, Devices devices) {
  Array array = with_context(name, [&] { return from_any_framework(object, devices); });
  if (array.view.dtype() != array.dtype && four_bit == FourBitTypes::refused) {
    fail(name, ": type ", array.dtype, " is not supported");
  }
  return array;
}

std::optional<Array> to_optional_array(nb::handle object, std::string_view name) {
  return object.is_none() ? std::nullopt : std::optional(to_array(object, name));
}

Array to_writable_array(nb::handle object, std::string_view name, FourBitTypes four_bit,
                        Devices devices) {
  Array array = to_array(object, name, four_bit, devices);
  if (!array.is_writable) {
    fail(name, " is read-only");
  }
  return array;
}

std::optional<Array> to_output(nb::handle out, FourBitTypes four_bit, Devices devices) {
  if (out.is_none()) {
    return std::nullopt;
  }
  return to_writable_array(out, "out", four_bit, devices);
}

void refuse_place(std::string_view place) {
  fail("expected a tensor on the CPU, got one on ", place,
       "; only pad's x and out may be on a GPU, as CUDA tensors of PyTorch or CuPy");
}

nb::object to_python(Tensor stored, DType dtype, Framework framework) {
  return framework == Framework::torch ? to_torch(std::move(stored))
                                       : to_numpy(std::move(stored), dtype);
}

nb::object finish_output(nb::handle out, const Array& written) {
  if (written.framework == Framework::torch) {
    tell_autograd_of_write(out);
  }
  return nb::borrow(out);
}

}  // namespace stridewise::python
