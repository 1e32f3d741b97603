#include <nanobind/nanobind.h>

#include <exception>
#include <string_view>

#include "arguments.h"
#include "bindings.h"
#include "gil.h"
#include "objects.h"
#include "stridewise/error.h"
#include "stridewise/runtime.h"
#include "torch.h"

namespace stridewise::python {
namespace {

constexpr const char* error_doc = R"(An argument was refused.

The message names the operation, the argument, what was expected and what came. A call that raises
it has not touched `out`.)";

constexpr const char* set_num_threads_doc =
    R"(Set the most threads that one call uses, the caller's included.

`n` is from 1 to 1024. Zero restores the default: STRIDEWISE_NUM_THREADS, or else what the affinity
mask and the cgroup's CPU quota allow. Results do not depend on it.)";

void set_threads(nb::handle n) {
  const int count = to_thread_count(n, "set_num_threads: n");
  without_gil([&] { set_num_threads(count); });
}

// A message may quote a file's name or a damaged model, and so need not be valid UTF-8.
void raise_error(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetObject(static_cast<PyObject*>(type), lenient_text(error.what()).ptr());
  }
}

void bind_error(nb::module_& module) {
  const nb::object type =
      checked(PyErr_NewExceptionWithDoc("stridewise.Error", error_doc, PyExc_ValueError, nullptr));
  module.attr("Error") = type;
  nb::register_exception_translator(raise_error, type.inc_ref().ptr());
}

void bind_all(nb::module_& module) {
  // What a daemon thread holds at exit is never freed, and that is no fault to report.
  nb::set_leak_warnings(false);

  // Tracebacks and pickles record the name that the module has while its contents are defined.
  const nb::object private_name = module.attr("__name__");
  module.attr("__name__") = "stridewise";

  module.attr("__version__") = nb::str(version().data(), version().size());
  bind_error(module);
  module.def("set_num_threads", set_threads, nb::arg("n"), set_num_threads_doc);
  module.def("get_num_threads", num_threads, "Return the most threads that one call uses.");
  module.def("release_cached_memory", release_cached_memory,
             "Return to the system the freed buffers, 256 MiB at most, that are kept for reuse.");
  module.def("_is_torch_tracing", is_torch_tracing);
  bind_pad(module);
  bind_conv(module);
  bind_correlate(module);
  bind_backward(module);
  bind_explain(module);
  bind_model(module);
  bind_training(module);
  bind_watch(module);

  module.attr("__name__") = private_name;
}

}  // namespace
}  // namespace stridewise::python

NB_MODULE(_core, module) {
  stridewise::python::bind_all(module);
}
