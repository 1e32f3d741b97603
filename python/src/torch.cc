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

}  // namespace

bool is_torch_tensor(nb::handle object) {
  const nb::object type = nb::getattr(torch(), "Tensor", nb::none());
  return type.is_type() && nb::isinstance(object, type);
}

Array from_torch(nb::handle tensor) {
  if (!is_true(tensor.attr("is_cpu"))) {
    const nb::object device = tensor.attr("device");
    fail("expected a tensor on the CPU, got one on ", text_of(device));
  }
  if (is_true(tensor.attr("requires_grad")) && is_true(torch().attr("is_grad_enabled")())) {
    fail("the tensor requires a gradient, which Stridewise does not compute; ",
         "use detach() or torch.no_grad()");
  }
  if (is_true(tensor.attr("is_neg")())) {
    fail("the tensor's memory holds the negation of its values; use resolve_neg()");
  }

  try {
    // Much quicker than `__dlpack__`, which is written in Python.
    Array array = from_capsule(torch().attr("utils").attr("dlpack").attr("to_dlpack")(tensor));
    array.framework = Framework::torch;
    return array;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError) && !error.matches(PyExc_BufferError)) {
      throw;
    }
    fail("expected a dense tensor, but PyTorch says: ", text_of(error.value()));
  }
}

nb::object to_torch(Tensor tensor) {
  return torch().attr("from_dlpack")(to_capsule(std::move(tensor)));
}

void tell_autograd_of_write(nb::handle tensor) {
  torch().attr("autograd").attr("graph").attr("increment_version")(tensor);
}

}  // namespace stridewise::python
