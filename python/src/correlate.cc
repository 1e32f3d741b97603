// The compiled part of `sw.correlate`. stridewise/_correlate.py first brings SciPy's many forms of
// array to those that the library reads.

#include "stridewise/correlate.h"

#include <optional>

#include "arguments.h"
#include "array.h"
#include "bindings.h"
#include "core/fail.h"
#include "gil.h"

namespace stridewise::python {
namespace {

struct CorrelateCall {
  Array image;
  Array kernel;
  std::optional<Array> out;
  CorrelateOptions options;
};

// `output` is an array, or the name of a type.
nb::object correlate_array(nb::handle image, nb::handle kernel, nb::handle output, nb::handle mode,
                           nb::handle cval, nb::handle origin, nb::handle axes) {
  const CorrelateCall call = with_context("correlate", [&] {
    CorrelateCall read = {.image = to_array(image, "image"),
                          .kernel = to_array(kernel, "kernel"),
                          .out = std::nullopt,
                          .options = {.mode = parse_ndimage_mode(to_text(mode, "mode")),
                                      .cval = to_scalar(cval, "cval").as<double>(),
                                      .origin = to_dims(origin, "origin")}};
    if (!axes.is_none()) {
      read.options.axes = to_dims(axes, "axes");
    }
    if (nb::isinstance<nb::str>(output)) {
      read.options.output =
          with_context("output", [&] { return parse_dtype(to_text(output, "output")); });
    } else if (!output.is_none()) {
      read.out = to_writable_array(output, "output", FourBitTypes::refused);
    }
    return read;
  });

  if (call.out) {
    without_gil(
        [&] { correlate_into(call.out->view, call.image.view, call.kernel.view, call.options); });
    return finish_output(output, *call.out);
  }
  return to_python(
      without_gil([&] { return correlate(call.image.view, call.kernel.view, call.options); }),
      call.options.output.value_or(call.image.dtype), Framework::numpy);
}

}  // namespace

void bind_correlate(nb::module_& module) {
  using namespace nb::literals;
  module.def("_correlate", correlate_array, "image"_a.none(), "kernel"_a.none(), "output"_a.none(),
             "mode"_a.none(), "cval"_a.none(), "origin"_a.none(), "axes"_a.none());
}

}  // namespace stridewise::python
