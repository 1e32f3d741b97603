// The keywords of the convolutions, to and from the library's options.

#pragma once

#include <nanobind/nanobind.h>

#include "stridewise/conv.h"
#include "stridewise/conv_transpose.h"

namespace stridewise::python {

namespace nb = nanobind;

/// What 8-bit tensors stand for.
struct QuantizationKeywords {
  nb::handle x_scale, x_zero_point, x_padding, w_scale, w_zero_point;
  nb::handle y_scale, y_zero_point, y_dtype, residual_scale, residual_zero_point;

  /// Calls `define` with their names and defaults, in the same order.
  template <class Define>
  static void declare(const Define& define) {
    using namespace nb::literals;
    define("x_scale"_a.none() = 1, "x_zero_point"_a.none() = 0, "x_padding"_a = nb::none(),
           "w_scale"_a = nb::none(), "w_zero_point"_a = nb::none(), "y_scale"_a = nb::none(),
           "y_zero_point"_a.none() = 0, "y_dtype"_a = nb::none(), "residual_scale"_a.none() = 1,
           "residual_zero_point"_a.none() = 0);
  }
};

/// The geometry of `conv`.
struct ConvWindowKeywords {
  nb::handle strides, pads, dilations, groups, pad_mode, pad_value, allow_empty;

  template <class Define>
  static void declare(const Define& define) {
    using namespace nb::literals;
    define("strides"_a.none() = 1, "pads"_a.none() = 0, "dilations"_a.none() = 1,
           "groups"_a.none() = 1, "pad_mode"_a.none() = "constant", "pad_value"_a.none() = 0,
           "allow_empty"_a.none() = false);
  }
};

/// That of `conv_transpose`.
struct TransposedWindowKeywords {
  nb::handle strides, pads, dilations, groups, output_padding;

  template <class Define>
  static void declare(const Define& define) {
    using namespace nb::literals;
    define("strides"_a.none() = 1, "pads"_a.none() = 0, "dilations"_a.none() = 1,
           "groups"_a.none() = 1, "output_padding"_a.none() = 0);
  }
};

/// What a forward function and its class share.
template <class Window>
struct LayerKeywords {
  Window window;
  nb::handle activation;
  QuantizationKeywords quantization;
  nb::handle strict;

  template <class Define>
  static void declare(const Define& define) {
    using namespace nb::literals;
    Window::declare([&](const auto&... geometry) {
      QuantizationKeywords::declare([&](const auto&... scales) {
        define(geometry..., "activation"_a = nb::none(), scales..., "strict"_a.none() = false);
      });
    });
  }
};

using ConvKeywords = LayerKeywords<ConvWindowKeywords>;
using ConvTransposeKeywords = LayerKeywords<TransposedWindowKeywords>;

/// Turns a pack of keywords' declarations into one parameter for each.
template <class Declaration>
using Value = nb::handle;

Activation to_activation(nb::handle object);

ConvOptions to_options(const ConvWindowKeywords& keywords);
ConvTransposeOptions to_options(const TransposedWindowKeywords& keywords);
ConvOptions to_options(const ConvKeywords& keywords);
ConvTransposeOptions to_options(const ConvTransposeKeywords& keywords);

/// The inverses, for pickling.
nb::dict to_keywords(const ConvOptions& options);
nb::dict to_keywords(const ConvTransposeOptions& options);

}  // namespace stridewise::python
