#include "stridewise/backward.h"

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "arguments.h"
#include "array.h"
#include "bindings.h"
#include "conv_keywords.h"
#include "core/fail.h"
#include "torch_threads.h"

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
    out: In place of `wanted`, three arrays to write them to, or None for each that is not wanted.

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
    dy, x, w, wanted, out: As for `conv_backward`.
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

nb::list to_triple(nb::handle object, std::string_view name) {
  nb::list entries = to_entries(object);
  if (entries.size() != 3) {
    fail(name, ": expected three entries, for dx, dw and db; got ", entries.size());
  }
  return entries;
}

WantedGradients to_wanted(nb::handle object) {
  const nb::list flags = to_triple(object, "wanted");
  return {to_flag(flags[0], "wanted"), to_flag(flags[1], "wanted"), to_flag(flags[2], "wanted")};
}

// If these pointers were constexpr, GCC 16 would warn that the functions are not.
struct ForwardGradients {
  using Keywords = ConvWindowKeywords;
  using Options = ConvOptions;
  static constexpr const char* name = "conv_backward";
  static inline const auto run = conv_backward;
  static inline const auto run_into = conv_backward_into;
};

struct TransposedGradients {
  using Keywords = TransposedWindowKeywords;
  using Options = ConvTransposeOptions;
  static constexpr const char* name = "conv_transpose_backward";
  static inline const auto run = conv_transpose_backward;
  static inline const auto run_into = conv_transpose_backward_into;
};

template <class Family>
struct GradientCall {
  nb::tuple into_new() const {
    ConvGradients gradients = compute(
        dy.framework, [&] { return Family::run(dy.view, x.view, w.view, options, wanted); });
    const auto result = [&](std::optional<Tensor>& gradient) {
      return gradient ? to_python(std::move(*gradient), dy.dtype, dy.framework) : nb::none();
    };
    return nb::make_tuple(result(gradients.dx), result(gradients.dw), result(gradients.db));
  }

  nb::tuple into(nb::handle out) const {
    std::array<std::optional<Array>, 3> arrays;
    const nb::list given = with_context(Family::name, [&] {
      nb::list entries = to_triple(out, "out");
      arrays = {to_output(entries[0]), to_output(entries[1]), to_output(entries[2])};
      return entries;
    });
    const auto view = [&](int index) {
      return arrays[index] ? std::optional(arrays[index]->view) : std::nullopt;
    };
    compute(dy.framework, [&] {
      Family::run_into({view(0), view(1), view(2)}, dy.view, x.view, w.view, options);
    });
    const auto result = [&](int index) {
      return arrays[index] ? finish_output(given[index], *arrays[index]) : nb::none();
    };
    return nb::make_tuple(result(0), result(1), result(2));
  }

  Array dy;
  Array x;
  Array w;
  typename Family::Options options;
  WantedGradients wanted;
};

template <class Family, class... Declarations>
void bind_gradients(nb::module_& module, const char* doc, const Declarations&... keywords) {
  const auto function = [](nb::handle dy, nb::handle x, nb::handle w, Value<Declarations>... values,
                           nb::handle strict, nb::handle wanted, nb::handle out) {
    const auto call = with_context(Family::name, [&] {
      auto options = to_options(typename Family::Keywords{values...});
      options.strict = to_flag(strict, "strict");
      return GradientCall<Family>{to_array(dy, "dy"), to_array(x, "x"), to_array(w, "w"), options,
                                  to_wanted(wanted)};
    });
    return out.is_none() ? call.into_new() : call.into(out);
  };
  module.def(Family::name, function, "dy"_a.none(), "x"_a.none(), "w"_a.none(), nb::kw_only(),
             keywords..., "strict"_a.none() = false,
             "wanted"_a.none() = nb::make_tuple(true, true, true), "out"_a = nb::none(), doc);
}

nb::object pad_gradient(nb::handle dy, nb::handle x_shape, nb::handle pads, nb::handle mode) {
  const auto read = [](const auto& reader) { return with_context("pad_backward", reader); };
  const Array given = read([&] { return to_array(dy, "dy"); });
  const Dims shape = read([&] { return to_dims(x_shape, "x_shape"); });
  const Pads pairs = read([&] { return to_pairs(pads, shape.size(), "pads"); });
  const PadMode border = read([&] { return parse_pad_mode(to_text(mode, "mode")); });
  return to_python(
      compute(given.framework, [&] { return pad_backward(given.view, shape, pairs, border); }),
      given.dtype, given.framework);
}

// For the PyTorch front end. `gradients` is nothing, `dy`, or `dy` and `ddx`.
nb::object through_activation(nb::handle activation, nb::handle x, const nb::args& gradients) {
  const Activation function = to_activation(activation);
  const Array input = to_array(x, "x");
  std::vector<Array> factors;
  for (const nb::handle gradient : gradients) {
    factors.push_back(to_array(gradient, "dy"));
  }
  Tensor result = compute(input.framework, [&] {
    return factors.empty() ? activate(input.view, function)
           : factors.size() == 1
               ? activation_backward(factors[0].view, input.view, function)
               : activation_double_backward(factors[1].view, factors[0].view, input.view, function);
  });
  return to_python(std::move(result), input.dtype, input.framework);
}

}  // namespace

void bind_backward(nb::module_& module) {
  ConvWindowKeywords::declare([&](const auto&... keywords) {
    bind_gradients<ForwardGradients>(module, conv_backward_doc, keywords...);
  });
  TransposedWindowKeywords::declare([&](const auto&... keywords) {
    bind_gradients<TransposedGradients>(module, conv_transpose_backward_doc, keywords...);
  });
  module.def("_through_activation", through_activation);
  module.def("pad_backward", pad_gradient, "dy"_a.none(), "x_shape"_a.none(), "pads"_a.none(),
             "mode"_a.none() = "constant", pad_backward_doc);
}

}  // namespace stridewise::python
