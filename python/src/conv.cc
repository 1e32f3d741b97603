#include "stridewise/conv.h"

#include <new>
#include <optional>
#include <string_view>
#include <utility>

#include "arguments.h"
#include "array.h"
#include "bindings.h"
#include "core/fail.h"
#include "gil.h"
#include "stridewise/copy.h"

namespace stridewise::python {
namespace {

using namespace nb::literals;

constexpr const char* conv_doc = R"(Convolve `x` with the weights `w`, and add `bias`.

As in ONNX and PyTorch, the kernel is not flipped. Each call packs the weights; `Conv` does so once.

Args:
    x: Float32 data of shape [N, C, ...] with 1 to 3 spatial axes and any strides: a NumPy array,
        PyTorch tensor or DLPack tensor.
    w: Weights of shape [M, C / groups, ...].
    bias: Shape [M], or None.
    strides: One number, or one per spatial axis.
    pads: One number; or per spatial axis a number or a (before, after) pair; or "valid", "same",
        "same_upper" or "same_lower". A negative count crops.
    dilations: One number, or one per spatial axis.
    groups: How many groups the input and output channels are split into.
    pad_mode: What the padding holds; see `pad`. No padded copy of `x` is made.
    pad_value: The fill of constant mode.
    allow_empty: Return an empty result, instead of raising, when the kernel spans more than the
        padded input.
    out: Where to write the result. It has the result's shape and type, and overlaps nothing.

Returns:
    `out` if given. Otherwise a new array of shape [N, M, ...], or a tensor if `x` is PyTorch's,
    which is row-major, or channels-last if `x` is.

Raises:
    Error: An argument was refused.

>>> sw.conv(np.float32([[[1, 2, 3, 4]]]), np.float32([[[1, 1]]]))
array([[[3., 5., 7.]]], dtype=float32))";

constexpr const char* layer_doc = R"(A convolution whose weights are packed once.

It takes the arguments of `conv`, and is then called with inputs of any size and layout. It keeps
its own copy of the weights, serves many threads at once, and can be pickled.

>>> layer = sw.Conv(np.float32([[[1, 1]]]), pads=1)
>>> layer(np.float32([[[1, 2, 3]]]))
array([[[1., 3., 5., 3.]]], dtype=float32))";

// The keywords that `conv` and `Conv` share.
struct Keywords {
  nb::handle strides, pads, dilations, groups, pad_mode, pad_value, allow_empty;
};

// Calls `define` with their names and defaults, in the same order.
template <class Define>
void with_keywords(const Define& define) {
  define("strides"_a.none() = 1, "pads"_a.none() = 0, "dilations"_a.none() = 1,
         "groups"_a.none() = 1, "pad_mode"_a.none() = "constant", "pad_value"_a.none() = 0,
         "allow_empty"_a.none() = false);
}

ConvOptions to_options(const Keywords& keywords) {
  const bool is_automatic = nb::isinstance<nb::str>(keywords.pads);
  return {.strides = to_dims(keywords.strides, "strides"),
          .pads = is_automatic ? Pads(0) : to_pads(keywords.pads, "pads"),
          .auto_pad = is_automatic ? parse_auto_pad(to_text(keywords.pads, "pads")) : AutoPad::none,
          .dilations = to_dims(keywords.dilations, "dilations"),
          .groups = to_integer(keywords.groups, "groups"),
          .pad_mode = parse_pad_mode(to_text(keywords.pad_mode, "pad_mode")),
          .pad_value = to_scalar(keywords.pad_value, "pad_value"),
          .allow_empty = to_flag(keywords.allow_empty, "allow_empty")};
}

// Everything about a convolution but its input and output.
struct Parameters {
  Array w;
  std::optional<Array> bias;
  ConvOptions options;

  std::optional<View> bias_view() const {
    return bias ? std::optional<View>(bias->view) : std::nullopt;
  }
};

Parameters to_parameters(nb::handle w, nb::handle bias, const Keywords& keywords) {
  return with_context("conv", [&] {
    return Parameters{to_array(w, "w"), to_optional_array(bias, "bias"), to_options(keywords)};
  });
}

// Calls `run(x)`, or `run_into(out, x)` if there is an `out`, without the GIL.
template <class Run, class RunInto>
nb::object convolve(nb::handle x, nb::handle out, const Run& run, const RunInto& run_into) {
  const Array input = to_array(x, "conv: x");
  const std::optional<Array> output = with_context("conv", [&] { return to_output(out); });

  if (output) {
    without_gil([&] { run_into(output->view, input.view); });
    return finish_output(out, *output);
  }

  Tensor result = without_gil([&] { return run(input.view); });
  const DType dtype = result.dtype();
  return to_python(std::move(result), dtype, input.framework);
}

nb::object conv_arrays(nb::handle x, nb::handle w, nb::handle bias, nb::handle strides,
                       nb::handle pads, nb::handle dilations, nb::handle groups,
                       nb::handle pad_mode, nb::handle pad_value, nb::handle allow_empty,
                       nb::handle out) {
  const Parameters given =
      to_parameters(w, bias, {strides, pads, dilations, groups, pad_mode, pad_value, allow_empty});
  return convolve(
      x, out,
      [&](const View& input) {
        return conv(input, given.w.view, given.bias_view(), given.options);
      },
      [&](const MutableView& output, const View& input) {
        conv_into(output, input, given.w.view, given.bias_view(), given.options);
      });
}

// Python's `Conv`. The library's does not give its arguments back, so this keeps them for pickling.
class Layer {
 public:
  explicit Layer(const Parameters& given)
      : conv_(given.w.view, given.bias_view(), given.options),
        w_(copy(given.w.view)),
        bias_(given.bias ? std::optional(copy(given.bias->view)) : std::nullopt),
        options_(given.options) {}

  nb::object call(nb::handle x, nb::handle out) const {
    return convolve(x, out, conv_, [&](const MutableView& output, const View& input) {
      conv_.run_into(output, input);
    });
  }

  // The constructor's arguments by name, so that a pickle outlives any change in how they are held.
  nb::dict arguments() const;

 private:
  Conv conv_;
  Tensor w_;
  std::optional<Tensor> bias_;
  ConvOptions options_;
};

nb::object copy_to_python(const View& view) {
  return to_python(copy(view), view.dtype(), Framework::numpy);
}

nb::list list_of(const Dims& dims) {
  nb::list list;
  for (const int64_t entry : dims) {
    list.append(entry);
  }
  return list;
}

nb::object pads_to_python(const ConvOptions& options) {
  switch (options.auto_pad) {
    case AutoPad::valid:
      return nb::str("valid");
    case AutoPad::same_upper:
      return nb::str("same_upper");
    case AutoPad::same_lower:
      return nb::str("same_lower");
    case AutoPad::none:
      break;
  }

  nb::list pairs;
  for (const Padding& padding : options.pads) {
    pairs.append(nb::make_tuple(padding.before, padding.after));
  }
  return pairs;
}

nb::dict Layer::arguments() const {
  const std::string_view pad_mode = to_string(options_.pad_mode);

  nb::dict arguments;
  arguments["w"] = copy_to_python(w_);
  arguments["bias"] = bias_ ? copy_to_python(*bias_) : nb::none();
  arguments["strides"] = list_of(options_.strides);
  arguments["pads"] = pads_to_python(options_);
  arguments["dilations"] = list_of(options_.dilations);
  arguments["groups"] = options_.groups;
  arguments["pad_mode"] = nb::str(pad_mode.data(), pad_mode.size());
  arguments["pad_value"] =
      copy_to_python(Tensor::full({}, options_.pad_value, options_.pad_value.dtype()));
  arguments["allow_empty"] = options_.allow_empty;
  return arguments;
}

void construct(Layer* self, nb::handle w, nb::handle bias, nb::handle strides, nb::handle pads,
               nb::handle dilations, nb::handle groups, nb::handle pad_mode, nb::handle pad_value,
               nb::handle allow_empty) {
  const Parameters given =
      to_parameters(w, bias, {strides, pads, dilations, groups, pad_mode, pad_value, allow_empty});
  without_gil([&] { new (self) Layer(given); });
}

// Pickles as `functools.partial(Conv, **arguments)()`, which relies on the public API alone.
nb::tuple reduce(const Layer& layer) {
  const nb::object partial = nb::module_::import_("functools").attr("partial");
  return nb::make_tuple(partial(nb::type<Layer>(), **layer.arguments()), nb::tuple());
}

}  // namespace

void bind_conv(nb::module_& module) {
  nb::class_<Layer> layer(module, "Conv", layer_doc, nb::is_weak_referenceable());

  with_keywords([&](const auto&... keywords) {
    module.def("conv", conv_arrays, "x"_a.none(), "w"_a.none(), "bias"_a = nb::none(),
               nb::kw_only(), keywords..., "out"_a = nb::none(), conv_doc);
    layer.def("__init__", construct, "w"_a.none(), "bias"_a = nb::none(), nb::kw_only(),
              keywords..., "Copy the weights and check the arguments, which are those of `conv`.");
  });

  layer.def("__call__", &Layer::call, "x"_a.none(), nb::kw_only(), "out"_a = nb::none(),
            "Convolve `x`, into `out` if that is given, and return the result.");
  layer.def("__reduce__", reduce);
}

}  // namespace stridewise::python
