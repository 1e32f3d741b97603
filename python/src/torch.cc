#include "torch.h"

#include <utility>

#include "core/fail.h"
#include "dlpack.h"
#include "objects.h"

namespace stridewise::python {
namespace {

nb::object torch() {
  return loaded_module("torch");
}

bool is_true(const nb::object& flag) {
  return flag.is(Py_True);
}

bool has_tangent(nb::handle tensor, nb::handle module) {
  // The level is below zero outside `dual_level`, and far quicker to ask for.
  const nb::object forward = module.attr("autograd").attr("forward_ad");
  return nb::cast<int>(forward.attr("_current_level")) >= 0 &&
         !forward.attr("unpack_dual")(tensor).attr("tangent").is_none();
}

// PyTorch never sees what is done with a tensor's memory. A gradient would be lost, and a trace
// would hold this call's result as a constant.
void require_unrecorded(nb::handle tensor) {
  const nb::object module = torch();
  if (is_true(tensor.attr("requires_grad")) && is_true(module.attr("is_grad_enabled")())) {
    fail("the tensor requires a gradient, which only pad, conv and conv_transpose record, on the ",
         "CPU and without out; use detach() or torch.no_grad()");
  }
  if (has_tangent(tensor, module)) {
    fail("forward-mode differentiation is not supported");
  }
  if (is_torch_tracing()) {
    fail("PyTorch is tracing, and can record only pad, conv and conv_transpose, on the CPU and ",
         "without out; use torch.compile, which leaves other calls out of its graph");
  }
}

// A fake tensor, a wrapper such as DTensor, or one whose storage was freed exports a null address
// plus its offset.
void require_memory(nb::handle tensor, const View& view) {
  const auto offset = nb::cast<uintptr_t>(tensor.attr("storage_offset")());
  if (view.size() > 0 &&
      reinterpret_cast<uintptr_t>(view.data()) == offset * element_bits(view.dtype()) / 8) {
    fail("this ", class_name(tensor), " has no memory of its own; pass a plain tensor");
  }
}

}  // namespace

bool is_torch_tensor(nb::handle object) {
  return is_instance_of(object, torch(), "Tensor");
}

bool is_torch_tracing() {
  const nb::object module = torch();
  if (is_true(module.attr("jit").attr("is_tracing")())) {
    return true;
  }
  if (!is_true(module.attr("utils").attr("_python_dispatch").attr("is_in_torch_dispatch_mode")())) {
    return false;
  }
  const nb::object tracer = loaded_module("torch.fx.experimental.proxy_tensor");
  return !tracer.is_none() && !tracer.attr("get_proxy_mode")().is_none();
}

Array from_torch(nb::handle tensor, Devices devices) {
  if (!is_true(tensor.attr("is_cpu")) &&
      (devices == Devices::cpu || !is_true(tensor.attr("is_cuda")))) {
    const nb::object device = tensor.attr("device");
    refuse_place(text_of(device));
  }
  require_unrecorded(tensor);
  if (is_true(tensor.attr("is_neg")())) {
    fail("the tensor's memory holds the negation of its values; use resolve_neg()");
  }

  try {
    // Much quicker than `__dlpack__`, which is written in Python. All that it would add is to make
    // a stream other than the current one wait.
    Array array =
        from_capsule(torch().attr("utils").attr("dlpack").attr("to_dlpack")(tensor), devices);
    require_memory(tensor, array.view);
    array.framework = Framework::torch;
    array.is_writable = true;
    return array;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError) && !error.matches(PyExc_BufferError)) {
      throw;
    }
    fail("expected a dense tensor, but PyTorch says: ", text_of(error.value()));
  }
}

uintptr_t torch_stream(Device device) {
  // The public way builds a Python object, which takes as long as a launch.
  const nb::object quick = nb::getattr(torch().attr("_C"), "_cuda_getCurrentRawStream", nb::none());
  if (!quick.is_none()) {
    return nb::cast<uintptr_t>(quick(device.index()));
  }
  const nb::object stream = torch().attr("cuda").attr("current_stream")(device.index());
  return nb::cast<uintptr_t>(stream.attr("cuda_stream"));
}

Allocation new_torch_tensor(nb::handle like, const PaddedLayout& layout) {
  // The result is a plain `Tensor`, as on the CPU. `like.new_empty_strided` would keep a subclass.
  const nb::object tensor = torch().attr("empty_strided")(
      tuple_of(layout.shape), tuple_of(layout.strides), nb::arg("dtype") = like.attr("dtype"),
      nb::arg("device") = like.attr("device"));
  return {tensor, nb::cast<uintptr_t>(tensor.attr("data_ptr")())};
}

nb::object to_torch(Tensor tensor) {
  return torch().attr("from_dlpack")(to_capsule(std::move(tensor)));
}

void tell_autograd_of_write(nb::handle tensor) {
  torch().attr("autograd").attr("graph").attr("increment_version")(tensor);
}

}  // namespace stridewise::python
