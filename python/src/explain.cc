// The compiled half of _explain.py.

#include "stridewise/explain.h"

#include <optional>

#include "arguments.h"
#include "array.h"
#include "bindings.h"
#include "codes.h"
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

// Nothing for a shape.
std::optional<Array> to_array_unless_shape(nb::handle object, std::string_view name) {
  if (nb::isinstance<nb::tuple>(object) || nb::isinstance<nb::list>(object)) {
    return std::nullopt;
  }
  return to_array(object, name, FourBitTypes::as_bytes);
}

TensorInfo info_of(const Array& array, DType dtype) {
  return {array.view.shape(), dtype, array.view.strides(), array.view.offset()};
}

// An array, or a shape that stands for a row-major one.
struct Input {
  Input(nb::handle x, nb::handle offset, nb::handle dtype, DType default_dtype = DType::float32)
      : array(to_array_unless_shape(x, "x")),
        info(array ? info_of(*array, meaning_of(*array, dtype))
                   : TensorInfo{to_dims(x, "x"), dtype.is_none()
                                                     ? default_dtype
                                                     : parse_dtype(to_text(dtype, "dtype"))}) {
    if (!offset.is_none()) {
      info.offset = to_integer(offset, "offset");
    }
  }

  std::optional<Array> array;
  TensorInfo info;
};

// What the other arguments say of an input that is only a shape.
DType implied_input_type(const std::optional<Array>& w, int32_t zero_point) {
  if (w && w->dtype != DType::int8 && w->dtype != DType::uint8) {
    return w->dtype;
  }
  return zero_point < 0 ? DType::int8 : w || zero_point > 0 ? DType::uint8 : DType::float32;
}

nb::tuple explain_convolution(nb::handle x, nb::handle offset, nb::handle w, nb::handle at,
                              nb::handle dtype, const ConvKeywords& keywords) {
  TensorInfo input;
  TensorInfo weights;
  ConvOptions options;
  std::optional<Dims> coordinate;
  with_context("explain conv", [&] {
    options = to_options(keywords);
    const std::optional<Array> array = to_array_unless_shape(w, "w");
    input =
        Input(x, offset, dtype, implied_input_type(array, options.quantization.x_zero_point)).info;
    weights = array ? info_of(*array, array->dtype)
                    : TensorInfo{to_dims(w, "w"),
                                 input.dtype == DType::uint8 ? DType::int8 : input.dtype};
    coordinate = to_optional_dims(at, "at");
  });
  return forms_of(without_gil([&] { return explain_conv(input, weights, options, coordinate); }));
}

nb::tuple explain_padding(nb::handle x, nb::handle offset, nb::handle pads, nb::handle mode,
                          nb::handle value, nb::handle at, nb::handle dtype) {
  TensorInfo input;
  Pads pairs;
  PadOptions options;
  std::optional<Dims> coordinate;
  with_context("explain pad", [&] {
    const Input given(x, offset, dtype);
    input = given.info;
    pairs = to_pairs(pads, input.shape.size(), "pads");
    const PadMode rule = parse_pad_mode(to_text(mode, "mode"));
    const Scalar fill = to_scalar(value, "value");
    const bool has_code =
        rule == PadMode::constant && given.array && is_code(value, fill, *given.array);
    options = {rule, has_code ? Scalar::from_code(input.dtype, fill.code()) : fill};
    coordinate = to_optional_dims(at, "at");
  });
  return forms_of(without_gil([&] { return explain_pad(input, pairs, options, coordinate); }));
}

nb::tuple explain_strides(nb::handle x, nb::handle strides, nb::handle offset, nb::handle storage,
                          nb::handle at, nb::handle dtype) {
  TensorInfo input;
  std::optional<Dims> cells;
  std::optional<Dims> coordinate;
  with_context("explain view", [&] {
    input = Input(x, offset, dtype).info;
    if (!strides.is_none()) {
      input.strides = to_dims(strides, "strides");
    }
    cells = to_optional_dims(storage, "storage");
    coordinate = to_optional_dims(at, "at");
  });
  return forms_of(without_gil([&] { return explain_view(input, cells, coordinate); }));
}

}  // namespace

void bind_explain(nb::module_& module) {
  ConvKeywords::declare([&]<class... Declarations>(const Declarations&... keywords) {
    const auto function = [](nb::handle x, nb::handle offset, nb::handle w, nb::handle at,
                             nb::handle dtype, Value<Declarations>... values) {
      return explain_convolution(x, offset, w, at, dtype, {values...});
    };
    module.def("_explain_conv", function, "x"_a.none(), "offset"_a.none(), "w"_a.none(),
               "at"_a.none(), "dtype"_a.none(), nb::kw_only(), keywords...);
  });
  module.def("_explain_pad", explain_padding, "x"_a.none(), "offset"_a.none(), "pads"_a.none(),
             "mode"_a.none(), "value"_a.none(), "at"_a.none(), "dtype"_a.none());
  module.def("_explain_view", explain_strides, "x"_a.none(), "strides"_a.none(), "offset"_a.none(),
             "storage"_a.none(), "at"_a.none(), "dtype"_a.none());
}

}  // namespace stridewise::python
