#include "cupy.h"

#include <algorithm>

#include "arguments.h"
#include "dlpack.h"
#include "objects.h"

namespace stridewise::python {
namespace {

nb::object cupy() {
  return loaded_module("cupy");
}

// CuPy allocates on the current GPU, so this is `with device: return cupy.cuda.alloc(bytes)`.
nb::object allocate(const nb::object& device, int64_t bytes) {
  const auto leave = [&] { device.attr("__exit__")(nb::none(), nb::none(), nb::none()); };

  nb::object memory;
  device.attr("__enter__")();
  try {
    memory = cupy().attr("cuda").attr("alloc")(bytes);
  } catch (const nb::python_error&) {
    leave();
    throw;
  }
  leave();
  return memory;
}

}  // namespace

bool is_cupy_array(nb::handle object) {
  return is_instance_of(object, cupy(), "ndarray");
}

Array from_cupy(nb::handle array) {
  // CuPy's capsule holds its strides after an unsigned division, which spoils a negative one.
  Array lent = from_capsule(capsule_for_stream(array, cupy_stream(array)), Devices::cpu_or_gpu,
                            to_dims(array.attr("strides"), "strides"));
  lent.framework = Framework::cupy;
  lent.is_writable = true;
  return lent;
}

uintptr_t cupy_stream(nb::handle array) {
  const nb::object device = array.attr("device").attr("id");
  return nb::cast<uintptr_t>(cupy().attr("cuda").attr("get_current_stream")(device).attr("ptr"));
}

Allocation new_cupy_array(nb::handle like, const PaddedLayout& layout) {
  const auto element_bytes = nb::cast<int64_t>(like.attr("itemsize"));
  const bool is_empty = std::ranges::count(layout.shape, 0) > 0;

  // The other sizes of an empty array may be too large to count in bytes.
  int64_t bytes = is_empty ? 0 : element_bytes;
  Dims byte_strides = layout.strides;
  for (int axis = 0; axis < layout.shape.size(); ++axis) {
    bytes *= layout.shape[axis];
    byte_strides[axis] *= is_empty ? 0 : element_bytes;
  }

  const nb::object memory = allocate(like.attr("device"), bytes);
  return {cupy().attr("ndarray")(tuple_of(layout.shape), like.attr("dtype"), memory,
                                 tuple_of(byte_strides)),
          nb::cast<uintptr_t>(memory.attr("ptr"))};
}

}  // namespace stridewise::python
