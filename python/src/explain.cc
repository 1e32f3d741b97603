// The compiled half of _explain.py.

#include "stridewise/explain.h"

#include <optional>

#include "arguments.h"
#include "array.h"
#include "bindings.h"
#include "conv_keywords.h"
#include "core/fail.h"
#include "gil.h"
#include "objects.h"

namespace stridewise::python {
namespace {

using namespace nb::literals;

std::optional<Dims> to_optional_dims(nb::handle object, std::string_view name) {
  return object.is_none() ? std::nullopt : std::optional(to_dims(object, name));
}

// An array, or a shape that stands for a row-major one of `dtype`.
TensorInfo to_info(nb::handle object, std::string_view name, DType dtype) {
  if (nb::isinstance<nb::tuple>(object) || nb::isinstance<nb::list>(object)) {
    return {to_dims(object, name), dtype};
  }
  const Array array = to_array(object, name, FourBitTypes::as_bytes);
  return {array.view.shape(), array.dtype, array.view.strides(), array.view.offset()};
}

TensorInfo to_input(nb::handle x, nb::handle dtype) {
  TensorInfo info = to_info(x, "x", DType::float32);
  if (!dtype.is_none()) {
    info.dtype = parse_dtype(to_text(dtype, "dtype"));
  }
  return info;
}

nb::tuple explain_convolution(nb::handle x, nb::handle w, nb::handle at, nb::handle dtype,
                              const ConvKeywords& keywords) {
  TensorInfo input;
  TensorInfo weights;
  ConvOptions options;
  std::optional<Dims> coordinate;
  with_context("explain conv", [&] {
    options = to_options(keywords);
    input = to_input(x, dtype);
    weights = to_info(w, "w", input.dtype == DType::uint8 ? DType::int8 : input.dtype);
    coordinate = to_optional_dims(at, "at");
  });
  return forms_of(without_gil([&] { return explain_conv(input, weights, options, coordinate); }));
}

nb::tuple explain_padding(nb::handle x, nb::handle pads, nb::handle mode, nb::handle value,
                          nb::handle at, nb::handle dtype) {
  const TensorInfo input = to_input(x, dtype);
  return forms_of(explain_pad(input, to_pairs(pads, input.shape.size(), "pads"),
                              {parse_pad_mode(to_text(mode, "mode")), to_scalar(value, "value")},
                              to_optional_dims(at, "at")));
}

nb::tuple explain_strides(nb::handle x, nb::handle strides, nb::handle offset, nb::handle storage,
                          nb::handle at, nb::handle dtype) {
  TensorInfo input = to_input(x, dtype);
  if (!strides.is_none()) {
    input.strides = to_dims(strides, "strides");
  }
  if (!offset.is_none()) {
    input.offset = to_integer(offset, "offset");
  }
  return forms_of(
      explain_view(input, to_optional_dims(storage, "storage"), to_optional_dims(at, "at")));
}

}  // namespace

void bind_explain(nb::module_& module) {
  ConvKeywords::declare([&]<class... Declarations>(const Declarations&... keywords) {
    const auto function = [](nb::handle x, nb::handle w, nb::handle at, nb::handle dtype,
                             Value<Declarations>... values) {
      return explain_convolution(x, w, at, dtype, {values...});
    };
    module.def("_explain_conv", function, "x"_a.none(), "w"_a.none(), "at"_a.none(),
               "dtype"_a.none(), nb::kw_only(), keywords...);
  });
  module.def("_explain_pad", explain_padding, "x"_a.none(), "pads"_a.none(), "mode"_a.none(),
             "value"_a.none(), "at"_a.none(), "dtype"_a.none());
  module.def("_explain_view", explain_strides, "x"_a.none(), "strides"_a.none(), "offset"_a.none(),
             "storage"_a.none(), "at"_a.none(), "dtype"_a.none());
}

}  // namespace stridewise::python
