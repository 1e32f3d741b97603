#include <nanobind/nanobind.h>

#include <string_view>
#include <utility>

#include "arguments.h"
#include "bindings.h"
#include "core/fail.h"
#include "gil.h"
#include "stridewise/runtime.h"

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
  const int64_t count = to_integer(n, "set_num_threads: n");
  if (!std::in_range<int>(count)) {
    fail("set_num_threads: ", count, " is no possible number of threads");
  }
  without_gil([&] { set_num_threads(static_cast<int>(count)); });
}

void bind_all(nb::module_& module) {
  // What a daemon thread holds at exit is never freed, and that is no fault to report.
  nb::set_leak_warnings(false);

  // Tracebacks and pickles record the name that the module has while its contents are defined.
  const nb::object private_name = module.attr("__name__");
  module.attr("__name__") = "stridewise";

  module.attr("__version__") = nb::str(version().data(), version().size());
  nb::exception<Error>(module, "Error", PyExc_ValueError).attr("__doc__") = error_doc;
  module.def("set_num_threads", set_threads, nb::arg("n"), set_num_threads_doc);
  module.def("get_num_threads", num_threads, "Return the most threads that one call uses.");
  bind_pad(module);
  bind_conv(module);

  module.attr("__name__") = private_name;
}

}  // namespace
}  // namespace stridewise::python

NB_MODULE(_core, module) {
  stridewise::python::bind_all(module);
}
