#include "stridewise/backward.h"

#include <optional>
#include <utility>

#include "arguments.h"
#include "array.h"
#include "bindings.h"
#include "conv_keywords.h"
#include "core/fail.h"
#include "gil.h"

namespace stridewise::python {
namespace {

using namespace nb::literals;

constexpr const char* conv_backward_doc =
    R"(Return the gradients of `conv`'s input, weights and bias.

The bits do not depend on the number of threads.

Args:
    dy: The gradient of the result. It has the result's shape, and any strides.
    x, w: As for `conv`. All three have one type: float16, bfloat16, float32 or float64.
    strides, pads, dilations, groups, pad_mode, pad_value, allow_empty, strict: As for `conv`.
    wanted: Three flags, for the input, the weights and the bias.

Returns:
    `(dx, dw, db)`, with None for each that is not wanted. They are tensors if `dy` is PyTorch's.
    `dx` and `dw` are row-major, or channels-last if `x` or `w` is.

Raises:
    Error: An argument was refused.

>>> x, w = np.float32([[[1, 2, 3]]]), np.float32([[[1, 10]]])
>>> dx, dw, db = sw.conv_backward(np.float32([[[1, 1]]]), x, w)
>>> dx.tolist(), dw.tolist(), db.tolist()
([[[1.0, 11.0, 10.0]]], [[[3.0, 5.0]]], [2.0]))";

constexpr const char* conv_transpose_backward_doc =
    R"(Return the gradients of `conv_transpose`'s input, weights and bias.

Args:
    dy, x, w, wanted: As for `conv_backward`.
    strides, pads, dilations, groups, output_padding, strict: As for `conv_transpose`.

Returns:
    As for `conv_backward`.

Raises:
    Error: An argument was refused.

>>> x, w = np.float32([[[1, 2]]]), np.float32([[[1, 10]]])
>>> dx, dw, db = sw.conv_transpose_backward(np.float32([[[1, 0, 0, 1]]]), x, w, strides=2)
>>> dx.tolist(), dw.tolist(), db.tolist()
([[[1.0, 10.0]]], [[[1.0, 2.0]]], [2.0]))";

constexpr const char* pad_backward_doc = R"(Return the gradient of `pad`'s input.

Each element gets the sum of `dy` over its copies, and one that was cropped gets zero.

Args:
    dy: The gradient of the result, of float16, bfloat16, float32 or float64.
    x_shape: The shape of the input.
    pads, mode: As for `pad`.

Returns:
    A new array, or a tensor if `dy` is PyTorch's. It is row-major, or channels-last if `dy` is.

Raises:
    Error: An argument was refused.

>>> sw.pad_backward(np.ones(6), (3,), [(2, 1)], "reflect")
array([1., 3., 2.]))";

WantedGradients to_wanted(nb::handle object) {
  const nb::list flags = to_entries(object);
  if (flags.size() != 3) {
    fail("wanted: expected three flags, for dx, dw and db; got ", flags.size());
  }
  return {to_flag(flags[0], "wanted"), to_flag(flags[1], "wanted"), to_flag(flags[2], "wanted")};
}

template <class Keywords, class Function>
nb::tuple gradients_of(const char* name, const Function& function, nb::handle dy, nb::handle x,
                       nb::handle w, const Keywords& keywords, nb::handle strict,
                       nb::handle wanted) {
  const auto read = [&](const auto& reader) { return with_context(name, reader); };
  const Array given = read([&] { return to_array(dy, "dy"); });
  const Array input = read([&] { return to_array(x, "x"); });
  const Array weights = read([&] { return to_array(w, "w"); });
  auto options = read([&] { return to_options(keywords); });
  options.strict = read([&] { return to_flag(strict, "strict"); });
  const WantedGradients flags = read([&] { return to_wanted(wanted); });

  ConvGradients gradients =
      without_gil([&] { return function(given.view, input.view, weights.view, options, flags); });
  const auto result = [&](std::optional<Tensor>& gradient) {
    return gradient ? to_python(std::move(*gradient), given.dtype, given.framework) : nb::none();
  };
  return nb::make_tuple(result(gradients.dx), result(gradients.dw), result(gradients.db));
}

template <class Keywords, class Function, class... Declarations>
void bind_gradients(nb::module_& module, const char* name, Function function, const char* doc,
                    const Declarations&... keywords) {
  module.def(
      name,
      [=](nb::handle dy, nb::handle x, nb::handle w, Value<Declarations>... values,
          nb::handle strict, nb::handle wanted) {
        return gradients_of(name, function, dy, x, w, Keywords{values...}, strict, wanted);
      },
      "dy"_a.none(), "x"_a.none(), "w"_a.none(), nb::kw_only(), keywords...,
      "strict"_a.none() = false, "wanted"_a.none() = nb::make_tuple(true, true, true), doc);
}

nb::object pad_gradient(nb::handle dy, nb::handle x_shape, nb::handle pads, nb::handle mode) {
  const auto read = [](const auto& reader) { return with_context("pad_backward", reader); };
  const Array given = read([&] { return to_array(dy, "dy"); });
  const Dims shape = read([&] { return to_dims(x_shape, "x_shape"); });
  const Pads pairs = read([&] { return to_pairs(pads, shape.size(), "pads"); });
  const PadMode border = read([&] { return parse_pad_mode(to_text(mode, "mode")); });
  return to_python(without_gil([&] { return pad_backward(given.view, shape, pairs, border); }),
                   given.dtype, given.framework);
}

}  // namespace

void bind_backward(nb::module_& module) {
  ConvWindowKeywords::declare([&](const auto&... keywords) {
    bind_gradients<ConvWindowKeywords>(module, "conv_backward", conv_backward, conv_backward_doc,
                                       keywords...);
  });
  TransposedWindowKeywords::declare([&](const auto&... keywords) {
    bind_gradients<TransposedWindowKeywords>(module, "conv_transpose_backward",
                                             conv_transpose_backward, conv_transpose_backward_doc,
                                             keywords...);
  });
  module.def("pad_backward", pad_gradient, "dy"_a.none(), "x_shape"_a.none(), "pads"_a.none(),
             "mode"_a.none() = "constant", pad_backward_doc);
}

}  // namespace stridewise::python
