// The public functions for the gradients of convolution and its transpose. Each of the two gives
// the gradient of the other's input, and their weight gradients are the same with `x` and `dy`
// exchanged.

#include "stridewise/backward.h"

#include "core/device.h"
#include "core/fail.h"
#include "ops/conv/arguments.h"
#include "ops/conv/backward/problem.h"
#include "ops/conv/layer.h"
#include "ops/conv/transposed/geometry.h"
#include "ops/conv/transposed/layer.h"
#include "ops/output.h"
#include "ops/pad/backward.h"
#include "ops/pad/geometry.h"
#include "ops/pad/pad.h"
#include "ops/reduce/reduce.h"
#include "runtime/memory.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

template <class Options>
void check_backward(const View& dy, const View& x, const View& w, const Options& options) {
  require_cpu(x, "x");
  require_cpu(w, "w");
  check_gradient_type(dy);
  check_conv_weights(w, std::nullopt, options);
  if (x.dtype() != dy.dtype() || w.dtype() != dy.dtype()) {
    fail("dy, x and w must have one type, got ", dy.dtype(), ", ", x.dtype(), " and ", w.dtype());
  }
  if (options.activation.kind != Activation::Kind::none) {
    fail("an activation has no place here; take dy through its derivative first");
  }
}

ConvGradients new_gradients(const View& x, const View& w, int64_t filters, WantedGradients wanted) {
  ConvGradients gradients;
  if (wanted.dx) {
    gradients.dx = new_output(x.shape(), x.dtype(), x);
  }
  if (wanted.dw) {
    gradients.dw = new_output(w.shape(), w.dtype(), w);
  }
  if (wanted.db) {
    gradients.db = Tensor::empty(filters, w.dtype());
  }
  return gradients;
}

void fill_with_zeros(const MutableView& out) {
  copy_unchecked(out, Tensor::full({}, 0, out.dtype()).broadcast_to(out.shape()));
}

void sum_channels(const MutableView& db, const View& dy) {
  const ReducePlan plan(Reduction::sum, TensorSpec::of(dy), AxisSet::only(1, dy.rank()).others(),
                        TensorSpec::of(db));
  const Buffer scratch(plan.scratch_bytes());
  plan.run(dy, db, scratch.data());
}

// Neither `dy` nor `dw` is empty.
void weight_gradient(const ConvGeometry& geometry, const View& dy, const View& x,
                     const ConvOptions& options, const MutableView& dw,
                     const std::optional<Tensor>& db) {
  plan_gradient({geometry, TensorSpec::of(x), TensorSpec::of(dy), TensorSpec::of(dw), options})
      ->run({static_cast<const std::byte*>(x.data()), static_cast<const std::byte*>(dy.data()), dw,
             db ? std::optional<MutableView>(*db) : std::nullopt});
}

// Spreads `dy` over `dx`, whose first element lies `before` into the padded input.
void spread(const MutableView& dx, const View& dy, const View& w, const ConvOptions& options,
            const Pads& before) {
  ConvTransposeOptions transposed = {.strides = options.strides,
                                     .pads = {},
                                     .dilations = options.dilations,
                                     .groups = options.groups,
                                     .strict = options.strict,
                                     .precision = options.precision};
  const Pads cuts = pads_for_output_size(dy.shape(), w.shape(), transposed,
                                         {dx.shape().begin() + 2, dx.shape().end()});
  for (int axis = 0; axis < cuts.size(); ++axis) {
    const int64_t first = before[2 + axis].before;
    transposed.pads.push_back({first, cuts[axis].before + cuts[axis].after - first});
  }
  TransposedConvLayer(w, std::nullopt, transposed, WeightUse::single).run(dx, dy);
}

void input_gradient(const ConvGeometry& geometry, const View& dy, const View& w,
                    const ConvOptions& options, const MutableView& dx) {
  Pads pads = Pads::repeated(2, 0);
  bool copies_elements = false;
  for (const Axis& axis : geometry.axes) {
    pads.push_back(axis.padding);
    copies_elements |= axis.mode != PadMode::constant && axis.is_padded();
  }
  if (!copies_elements) {
    spread(dx, dy, w, options, pads);
    return;
  }

  // The border's gradients go back to the elements that it copied, before any rounding to 16 bits.
  const bool widens = element_bits(dy.dtype()) == 16;
  const Tensor padded = new_output(padded_shape(dx.shape(), pads, options.pad_mode),
                                   widens ? DType::float32 : dy.dtype(), dx);
  spread(padded, widens ? convert(dy, DType::float32) : dy, widens ? convert(w, DType::float32) : w,
         options, Pads::repeated(dx.rank(), 0));
  fold_padding(dx, padded, pads, options.pad_mode);
}

}  // namespace

ConvGradients conv_backward(const View& dy, const View& x, const View& w,
                            const ConvOptions& options, WantedGradients wanted) {
  return with_context("conv_backward", [&] {
    check_backward(dy, x, w, options);
    const ConvGeometry geometry(x.shape(), w.shape(), options);
    check_gradient_shape(dy, geometry.output_shape());

    const ConvGradients gradients = new_gradients(x, w, w.shape()[0], wanted);
    const bool has_products = dy.size() > 0 && w.size() > 0;
    if (const auto& dx = gradients.dx) {
      has_products&& x.size() > 0 ? input_gradient(geometry, dy, w, options, *dx)
                                  : fill_with_zeros(*dx);
    }
    if (const auto& dw = gradients.dw) {
      has_products ? weight_gradient(geometry, dy, x, options, *dw, gradients.db)
                   : fill_with_zeros(*dw);
    }
    if (gradients.db && !(has_products && gradients.dw)) {
      sum_channels(*gradients.db, dy);
    }
    return gradients;
  });
}

ConvGradients conv_transpose_backward(const View& dy, const View& x, const View& w,
                                      const ConvTransposeOptions& options, WantedGradients wanted) {
  return with_context("conv_transpose_backward", [&] {
    check_backward(dy, x, w, options);
    const TransposedGeometry transposed(x.shape(), w.shape(), options);
    check_gradient_shape(dy, transposed.output_shape);

    // What was cut from the result is padding to `dy`, and ends where the last window does.
    ConvOptions forward = {.strides = options.strides,
                           .pads = {},
                           .dilations = options.dilations,
                           .groups = options.groups,
                           .strict = options.strict,
                           .precision = options.precision};
    for (const TransposedAxis& axis : transposed.axes) {
      const int64_t reach = (axis.size - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
      forward.pads.push_back({axis.before, reach - axis.before - axis.outputs});
    }

    const ConvGradients gradients = new_gradients(x, w, dy.shape()[1], wanted);
    const bool has_products = dy.size() > 0 && x.size() > 0;
    if (const auto& dx = gradients.dx) {
      has_products ? ConvLayer(w, std::nullopt, forward, WeightUse::single).run(*dx, dy)
                   : fill_with_zeros(*dx);
    }
    if (const auto& dw = gradients.dw) {
      has_products ? weight_gradient({dy.shape(), w.shape(), forward}, x, dy, forward, *dw, {})
                   : fill_with_zeros(*dw);
    }
    if (gradients.db) {
      sum_channels(*gradients.db, dy);
    }
    return gradients;
  });
}

}  // namespace stridewise
