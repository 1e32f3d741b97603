#include "stridewise/conv.h"

#include <new>
#include <optional>
#include <utility>

#include "array.h"
#include "bindings.h"
#include "conv_keywords.h"
#include "core/fail.h"
#include "stridewise/conv_transpose.h"
#include "stridewise/copy.h"
#include "torch_threads.h"

namespace stridewise::python {
namespace {

using namespace nb::literals;

constexpr const char* conv_doc = R"(Convolve `x` with the weights `w`, and add `bias`.

As in ONNX and PyTorch, the kernel is not flipped. Each call packs the weights; `Conv` does so once.

Args:
    x: Data of shape [N, C, ...] with 1 to 3 spatial axes and any strides: a NumPy array, PyTorch
        tensor or DLPack tensor of float16, bfloat16, float32, float64, int8 or uint8.
    w: Weights of shape [M, C / groups, ...], of x's type; either 8-bit type goes with the other.
    bias: Shape [M], or None. It has x's type, or int32 for 8-bit data.
    strides: One number, or one per spatial axis.
    pads: One number; or per spatial axis a number or a (before, after) pair; or "valid", "same",
        "same_upper" or "same_lower". A negative count crops.
    dilations: One number, or one per spatial axis.
    groups: How many groups the input and output channels are split into.
    pad_mode: What the padding holds; see `pad`. No padded copy of `x` is made.
    pad_value: The fill of constant mode. 8-bit data is padded with `x_zero_point` instead.
    allow_empty: Return an empty result, instead of raising, when the kernel spans more than the
        padded input.
    activation: Applied last. A name, such as "relu", "silu" or "gelu", or a name and its
        parameters, such as ("clip", lowest, highest). The error for an unknown name lists them all.
    x_scale, x_zero_point: An 8-bit `x` stands for (x - x_zero_point) * x_scale.
    x_padding: What 8-bit padding holds in place of `x_zero_point`.
    w_scale, w_zero_point: As for `x`: one number, or one per output channel.
    y_scale, y_zero_point: With `y_scale`, the int32 sums of 8-bit data are requantised, with ties
        rounded to even. Any residual and activation come before that, in real units.
    y_dtype: That result's type, int8 or uint8. The default is int8 if `y_zero_point` is.
    residual_scale, residual_zero_point: As for `x`, for the residual of a requantised result.
    strict: Sum the products as they are written, with no transform algorithm such as Winograd's.
        That is slower on some layers, and exact wherever float32 holds every partial sum.
    residual: An array of the result's shape and type, added before the activation. For a
        requantised result it is int8 or uint8, and int32 sums take none.
    out: Where to write the result. It has the result's shape and type, and overlaps nothing.

Returns:
    `out` if given. Otherwise a new array of shape [N, M, ...], or a tensor if `x` is PyTorch's,
    which is row-major, or channels-last if `x` is.

Raises:
    Error: An argument was refused.

>>> sw.conv(np.float32([[[1, 2, 3, 4]]]), np.float32([[[1, 1]]]))
array([[[3., 5., 7.]]], dtype=float32)
>>> sw.conv(np.uint8([[[11, 12, 13]]]), np.int8([[[1, 1]]]), x_zero_point=10, y_scale=2)
array([[[2, 2]]], dtype=uint8))";

constexpr const char* conv_class_doc = R"(A convolution whose weights are packed once.

It takes the arguments of `conv`, and is then called with inputs of any size and layout. It keeps
its own copy of the weights, serves many threads at once, and can be pickled.

>>> layer = sw.Conv(np.float32([[[1, 1]]]), pads=1)
>>> layer(np.float32([[[1, 2, 3]]]))
array([[[1., 3., 5., 3.]]], dtype=float32))";

constexpr const char* conv_transpose_doc =
    R"(Spread each element of `x` over a window, weighted by `w`, and add `bias`.

This is the transpose of `conv`. An axis of n elements gives
(n - 1) * stride + (taps - 1) * dilation + 1 - before - after + output_padding.

Args:
    x: Data of shape [N, C, ...] with 1 to 3 spatial axes and any strides. Types are as for `conv`.
    w: Weights of shape [C, M / groups, ...], as in ONNX and PyTorch.
    bias: Shape [M], or None.
    strides: One number, or one per spatial axis.
    pads: How much to cut from the result, in the forms that `conv` takes. A negative count grows
        it, and "same" gives n * stride elements.
    dilations: One number, or one per spatial axis.
    groups: How many groups the input and output channels are split into.
    output_padding: How much to add at the end of each axis.
    x_padding: What the padding, and the gaps between strided 8-bit inputs, hold in place of
        `x_zero_point`.
    x_scale, x_zero_point, w_scale, w_zero_point, y_scale, y_zero_point, y_dtype: As for `conv`.
    activation, strict, residual, residual_scale, residual_zero_point, out: As for `conv`.

Returns:
    As for `conv`.

Raises:
    Error: An argument was refused.

>>> sw.conv_transpose(np.float32([[[1, 2]]]), np.float32([[[1, 1, 1]]]), strides=2)
array([[[1., 1., 3., 2., 2.]]], dtype=float32))";

constexpr const char* conv_transpose_class_doc =
    R"(A transposed convolution whose weights are packed once.

It is to `conv_transpose` what `Conv` is to `conv`.

>>> layer = sw.ConvTranspose(np.float32([[[1, 1]]]), strides=2)
>>> layer(np.float32([[[1, 2]]]))
array([[[1., 1., 2., 2.]]], dtype=float32))";

// The two families, each a function and a class. Everything below serves both.
struct Forward {
  using Keywords = ConvKeywords;
  using Options = ConvOptions;
  using Prepared = Conv;
  static constexpr const char* name = "conv";
  static constexpr auto run = conv;
  static constexpr auto run_into = conv_into;
};

struct Transposed {
  using Keywords = ConvTransposeKeywords;
  using Options = ConvTransposeOptions;
  using Prepared = ConvTranspose;
  static constexpr const char* name = "conv_transpose";
  static constexpr auto run = conv_transpose;
  static constexpr auto run_into = conv_transpose_into;
};

std::optional<View> view_of(const std::optional<Array>& array) {
  return array ? std::optional<View>(array->view) : std::nullopt;
}

// The arguments that stay the same from call to call.
template <class Family>
struct Parameters {
  static Parameters read(nb::handle w, nb::handle bias, const typename Family::Keywords& keywords) {
    return with_context(Family::name, [&] {
      return Parameters{to_array(w, "w"), to_optional_array(bias, "bias"), to_options(keywords)};
    });
  }

  Array w;
  std::optional<Array> bias;
  typename Family::Options options;
};

// Those that change.
struct Operands {
  static Operands read(const char* context, nb::handle x, nb::handle residual, nb::handle out) {
    return with_context(context, [&] {
      return Operands{to_array(x, "x"), to_optional_array(residual, "residual"), to_output(out)};
    });
  }

  Array x;
  std::optional<Array> residual;
  std::optional<Array> out;
};

nb::object new_result(Tensor result, Framework framework) {
  const DType dtype = result.dtype();
  return to_python(std::move(result), dtype, framework);
}

template <class Family>
nb::object convolve_once(const Parameters<Family>& given, nb::handle x, nb::handle residual,
                         nb::handle out) {
  const Operands operands = Operands::read(Family::name, x, residual, out);
  const auto call = [&](const auto& function, const auto&... output) {
    return compute(operands.x.framework, [&] {
      return function(output..., operands.x.view, given.w.view, view_of(given.bias), given.options,
                      view_of(operands.residual));
    });
  };

  if (operands.out) {
    call(Family::run_into, operands.out->view);
    return finish_output(out, *operands.out);
  }
  return new_result(call(Family::run), operands.x.framework);
}

// The library's classes do not give their arguments back, so this keeps them for pickling.
template <class Family>
class Layer {
 public:
  explicit Layer(const Parameters<Family>& given)
      : prepared_(given.w.view, view_of(given.bias), given.options),
        w_(copy(given.w.view)),
        bias_(given.bias ? std::optional(copy(given.bias->view)) : std::nullopt),
        options_(given.options) {}

  nb::object call(nb::handle x, nb::handle residual, nb::handle out) const {
    const Operands operands = Operands::read(Family::name, x, residual, out);
    const std::optional<View> added = view_of(operands.residual);

    if (operands.out) {
      compute(operands.x.framework,
              [&] { prepared_.run_into(operands.out->view, operands.x.view, added); });
      return finish_output(out, *operands.out);
    }
    return new_result(
        compute(operands.x.framework, [&] { return prepared_(operands.x.view, added); }),
        operands.x.framework);
  }

  // Pickles as `functools.partial(Conv, **arguments)()`. That relies on the public API alone, so a
  // pickle outlives any change in how the arguments are held.
  nb::tuple reduce() const {
    nb::dict arguments = to_keywords(options_);
    arguments["w"] = new_result(copy(w_), Framework::numpy);
    arguments["bias"] = bias_ ? new_result(copy(*bias_), Framework::numpy) : nb::none();

    const nb::object partial = nb::module_::import_("functools").attr("partial");
    return nb::make_tuple(partial(nb::type<Layer>(), **arguments), nb::tuple());
  }

 private:
  typename Family::Prepared prepared_;
  Tensor w_;
  std::optional<Tensor> bias_;
  typename Family::Options options_;
};

template <class Family, class... Declarations>
void bind_family(nb::module_& module, const char* function_doc, const char* class_name,
                 const char* class_doc, const Declarations&... keywords) {
  const auto function = [](nb::handle x, nb::handle w, nb::handle bias,
                           Value<Declarations>... values, nb::handle residual, nb::handle out) {
    return convolve_once(Parameters<Family>::read(w, bias, {values...}), x, residual, out);
  };
  module.def(Family::name, function, "x"_a.none(), "w"_a.none(), "bias"_a = nb::none(),
             nb::kw_only(), keywords..., "residual"_a = nb::none(), "out"_a = nb::none(),
             function_doc);

  const auto construct = [](Layer<Family>* self, nb::handle w, nb::handle bias,
                            Value<Declarations>... values) {
    const auto given = Parameters<Family>::read(w, bias, {values...});
    compute(given.w.framework, [&] { new (self) Layer<Family>(given); });
  };
  const auto refuse = [class_name](nb::handle self, const nb::args& args, const nb::kwargs& given) {
    nb::module_::import_("stridewise._dispatch")
        .attr("refuse_pytorchs_habits")(class_name, nb::make_tuple(self) + args, given);
    throw nb::next_overload();
  };
  nb::class_<Layer<Family>>(module, class_name, class_doc, nb::is_weak_referenceable())
      .def("__init__", construct, "w"_a.none(), "bias"_a = nb::none(), nb::kw_only(), keywords...,
           "Copy the weights and check the arguments.")
      .def("__init__", refuse, "Any other arguments are refused.")
      .def("__call__", &Layer<Family>::call, "x"_a.none(), nb::kw_only(), "residual"_a = nb::none(),
           "out"_a = nb::none(),
           "Convolve `x`, into `out` if that is given, and return the result.")
      .def("__reduce__", &Layer<Family>::reduce);
}

}  // namespace

void bind_conv(nb::module_& module) {
  ConvKeywords::declare([&](const auto&... keywords) {
    bind_family<Forward>(module, conv_doc, "Conv", conv_class_doc, keywords...);
  });
  ConvTransposeKeywords::declare([&](const auto&... keywords) {
    bind_family<Transposed>(module, conv_transpose_doc, "ConvTranspose", conv_transpose_class_doc,
                            keywords...);
  });
}

}  // namespace stridewise::python
