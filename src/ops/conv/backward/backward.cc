// The public functions for the gradients of convolution and its transpose. Each of the two gives
// the gradient of the other's input, and their weight gradients are the same with `x` and `dy`
// exchanged.

#include "stridewise/backward.h"

#include <utility>
#include <vector>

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
  check_gradient_type(dy, "dy");
  check_conv_weights(w, std::nullopt, options);
  if (x.dtype() != dy.dtype() || w.dtype() != dy.dtype()) {
    fail("dy, x and w must have one type, got ", dy.dtype(), ", ", x.dtype(), " and ", w.dtype());
  }
  if (options.activation.kind != Activation::Kind::none) {
    fail("an activation has no place here; take dy through activation_backward first");
  }
}

void check_gradients(const GradientViews& out, const View& dy, const View& x, const View& w) {
  std::vector<std::pair<View, const char*>> others = {{dy, "dy"}, {x, "x"}, {w, "w"}};
  const auto check = [&](const std::optional<MutableView>& view, const char* name,
                         const Dims& shape) {
    if (!view) {
      return;
    }
    with_context(name, [&] {
      require_cpu(*view, "out");
      check_output(*view, shape, dy.dtype());
      for (const auto& [other, other_name] : others) {
        check_apart(*view, other, other_name);
      }
    });
    others.emplace_back(*view, name);
  };
  check(out.dx, "dx", x.shape());
  check(out.dw, "dw", w.shape());
  check(out.db, "db", dy.shape()[1]);
}

void fill_with_zeros(const MutableView& out) {
  copy_unchecked(out, Tensor::full({}, 0, out.dtype()).broadcast_to(out.shape()));
}

void write_bias_gradient(const MutableView& db, const View& dy) {
  const ReducePlan plan(Reduction::sum, TensorSpec::of(dy), AxisSet::only(1, dy.rank()).others(),
                        TensorSpec::of(db));
  const Buffer scratch(plan.scratch_bytes());
  plan.run(dy, db, scratch.data());
}

// Neither `dy` nor `dw` is empty.
void weight_gradient(const ConvGeometry& geometry, const View& dy, const View& x,
                     const ConvOptions& options, const MutableView& dw,
                     const std::optional<MutableView>& db) {
  plan_gradient({geometry, TensorSpec::of(x), TensorSpec::of(dy), TensorSpec::of(dw), options})
      ->run({static_cast<const std::byte*>(x.data()), static_cast<const std::byte*>(dy.data()), dw,
             db});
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

void write_gradients(const ConvGeometry& geometry, const GradientViews& out, const View& dy,
                     const View& x, const View& w, const ConvOptions& options) {
  const bool has_products = dy.size() > 0 && w.size() > 0;
  if (out.dx) {
    has_products&& x.size() > 0 ? input_gradient(geometry, dy, w, options, *out.dx)
                                : fill_with_zeros(*out.dx);
  }
  if (out.dw) {
    has_products ? weight_gradient(geometry, dy, x, options, *out.dw, out.db)
                 : fill_with_zeros(*out.dw);
  }
  if (out.db && !(has_products && out.dw)) {
    write_bias_gradient(*out.db, dy);
  }
}

void write_gradients(const TransposedGeometry& geometry, const GradientViews& out, const View& dy,
                     const View& x, const View& w, const ConvTransposeOptions& options) {
  // What was cut from the result is padding to `dy`, and ends where the last window does.
  ConvOptions forward = {.strides = options.strides,
                         .pads = {},
                         .dilations = options.dilations,
                         .groups = options.groups,
                         .strict = options.strict,
                         .precision = options.precision};
  for (const TransposedAxis& axis : geometry.axes) {
    const int64_t reach = (axis.size - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
    forward.pads.push_back({axis.before, reach - axis.before - axis.outputs});
  }

  const bool has_products = dy.size() > 0 && x.size() > 0;
  if (out.dx) {
    has_products ? ConvLayer(w, std::nullopt, forward, WeightUse::single).run(*out.dx, dy)
                 : fill_with_zeros(*out.dx);
  }
  if (out.dw) {
    has_products ? weight_gradient({dy.shape(), w.shape(), forward}, x, dy, forward, *out.dw, {})
                 : fill_with_zeros(*out.dw);
  }
  if (out.db) {
    write_bias_gradient(*out.db, dy);
  }
}

ConvGeometry checked_geometry(const View& dy, const View& x, const View& w,
                              const ConvOptions& options) {
  check_backward(dy, x, w, options);
  const ConvGeometry geometry(x.shape(), w.shape(), options);
  check_gradient_shape(dy, geometry.output_shape());
  return geometry;
}

TransposedGeometry checked_geometry(const View& dy, const View& x, const View& w,
                                    const ConvTransposeOptions& options) {
  check_backward(dy, x, w, options);
  const TransposedGeometry geometry(x.shape(), w.shape(), options);
  check_gradient_shape(dy, geometry.output_shape);
  return geometry;
}

template <class Options>
ConvGradients new_gradients(const View& dy, const View& x, const View& w, const Options& options,
                            WantedGradients wanted) {
  const auto geometry = checked_geometry(dy, x, w, options);
  ConvGradients gradients;
  GradientViews out;
  if (wanted.dx) {
    out.dx = gradients.dx.emplace(new_output(x.shape(), x.dtype(), x));
  }
  if (wanted.dw) {
    out.dw = gradients.dw.emplace(new_output(w.shape(), w.dtype(), w));
  }
  if (wanted.db) {
    out.db = gradients.db.emplace(Tensor::empty(dy.shape()[1], w.dtype()));
  }
  write_gradients(geometry, out, dy, x, w, options);
  return gradients;
}

template <class Options>
void gradients_into(const GradientViews& out, const View& dy, const View& x, const View& w,
                    const Options& options) {
  const auto geometry = checked_geometry(dy, x, w, options);
  check_gradients(out, dy, x, w);
  write_gradients(geometry, out, dy, x, w, options);
}

}  // namespace

ConvGradients conv_backward(const View& dy, const View& x, const View& w,
                            const ConvOptions& options, WantedGradients wanted) {
  return with_context("conv_backward", [&] { return new_gradients(dy, x, w, options, wanted); });
}

void conv_backward_into(const GradientViews& out, const View& dy, const View& x, const View& w,
                        const ConvOptions& options) {
  with_context("conv_backward", [&] { gradients_into(out, dy, x, w, options); });
}

ConvGradients conv_transpose_backward(const View& dy, const View& x, const View& w,
                                      const ConvTransposeOptions& options, WantedGradients wanted) {
  return with_context("conv_transpose_backward",
                      [&] { return new_gradients(dy, x, w, options, wanted); });
}

void conv_transpose_backward_into(const GradientViews& out, const View& dy, const View& x,
                                  const View& w, const ConvTransposeOptions& options) {
  with_context("conv_transpose_backward", [&] { gradients_into(out, dy, x, w, options); });
}

}  // namespace stridewise
