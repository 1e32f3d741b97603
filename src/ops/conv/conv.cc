// The public functions for convolution and its transpose.

#include "stridewise/conv.h"

#include "core/device.h"
#include "core/fail.h"
#include "ops/conv/layer.h"
#include "ops/conv/transposed/layer.h"
#include "ops/output.h"
#include "stridewise/conv_transpose.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

using OptionalView = std::optional<View>;

void require_inputs_on_cpu(const View& x, const OptionalView& residual) {
  require_cpu(x, "x");
  require_cpu(residual, "residual");
}

void require_weights_on_cpu(const View& w, const OptionalView& bias) {
  require_cpu(w, "w");
  require_cpu(bias, "bias");
}

Tensor run_into_new(const Convolution& layer, const View& x, const OptionalView& residual) {
  require_inputs_on_cpu(x, residual);
  const DType dtype = layer.output_dtype(x.dtype());
  Tensor out = new_output(layer.output_shape(x.shape()), dtype, x);
  layer.run(out, x, residual);
  return out;
}

void run_into_given(const Convolution& layer, const MutableView& out, const View& x,
                    const OptionalView& residual) {
  require_inputs_on_cpu(x, residual);
  require_cpu(out, "out");
  const DType dtype = layer.output_dtype(x.dtype());
  check_output(out, layer.output_shape(x.shape()), dtype);
  check_apart(out, x, "x");
  if (residual) {
    check_apart(out, *residual, "residual");
  }
  layer.run(out, x, residual);
}

void check_apart_from_weights(const View& out, const View& w, const OptionalView& bias) {
  check_apart(out, w, "w");
  if (bias) {
    check_apart(out, *bias, "bias");
  }
}

// A layer, and the copies of the weights that it refers to.
struct OwningLayer {
  OwningLayer(const View& given_w, const OptionalView& given_bias, const ConvOptions& options)
      : w(copy(given_w)),
        bias(given_bias ? std::optional(copy(*given_bias)) : std::nullopt),
        layer(w, bias, options) {}

  Tensor w;
  std::optional<Tensor> bias;
  ConvLayer layer;
};

}  // namespace

Tensor conv(const View& x, const View& w, const OptionalView& bias, const ConvOptions& options,
            const OptionalView& residual) {
  return with_context("conv", [&] {
    require_weights_on_cpu(w, bias);
    return run_into_new(ConvLayer(w, bias, options, WeightUse::single), x, residual);
  });
}

void conv_into(const MutableView& out, const View& x, const View& w, const OptionalView& bias,
               const ConvOptions& options, const OptionalView& residual) {
  with_context("conv", [&] {
    require_weights_on_cpu(w, bias);
    check_apart_from_weights(out, w, bias);
    run_into_given(ConvLayer(w, bias, options, WeightUse::single), out, x, residual);
  });
}

Conv::Conv(const View& w, const OptionalView& bias, const ConvOptions& options) {
  const auto owner = with_context("conv", [&] {
    require_weights_on_cpu(w, bias);
    return std::make_shared<OwningLayer>(w, bias, options);
  });
  layer_ = {owner, &owner->layer};
}

Tensor Conv::operator()(const View& x, const OptionalView& residual) const {
  return with_context("conv", [&] { return run_into_new(*layer_, x, residual); });
}

void Conv::run_into(const MutableView& out, const View& x, const OptionalView& residual) const {
  with_context("conv", [&] { run_into_given(*layer_, out, x, residual); });
}

Dims Conv::output_shape(const Dims& input_shape) const {
  return with_context("conv", [&] { return layer_->output_shape(input_shape); });
}

Tensor conv_transpose(const View& x, const View& w, const OptionalView& bias,
                      const ConvTransposeOptions& options, const OptionalView& residual) {
  return with_context("conv_transpose", [&] {
    require_weights_on_cpu(w, bias);
    return run_into_new(TransposedConvLayer(w, bias, options, WeightUse::single), x, residual);
  });
}

void conv_transpose_into(const MutableView& out, const View& x, const View& w,
                         const OptionalView& bias, const ConvTransposeOptions& options,
                         const OptionalView& residual) {
  with_context("conv_transpose", [&] {
    require_weights_on_cpu(w, bias);
    check_apart_from_weights(out, w, bias);
    run_into_given(TransposedConvLayer(w, bias, options, WeightUse::single), out, x, residual);
  });
}

ConvTranspose::ConvTranspose(const View& w, const OptionalView& bias,
                             const ConvTransposeOptions& options)
    : layer_(with_context("conv_transpose", [&] {
        require_weights_on_cpu(w, bias);
        return std::make_shared<TransposedConvLayer>(w, bias, options);
      })) {}

Tensor ConvTranspose::operator()(const View& x, const OptionalView& residual) const {
  return with_context("conv_transpose", [&] { return run_into_new(*layer_, x, residual); });
}

void ConvTranspose::run_into(const MutableView& out, const View& x,
                             const OptionalView& residual) const {
  with_context("conv_transpose", [&] { run_into_given(*layer_, out, x, residual); });
}

Dims ConvTranspose::output_shape(const Dims& input_shape) const {
  return with_context("conv_transpose", [&] { return layer_->output_shape(input_shape); });
}

}  // namespace stridewise
