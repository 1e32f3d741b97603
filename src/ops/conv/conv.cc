// The public functions for convolution.

#include "stridewise/conv.h"

#include "core/fail.h"
#include "ops/conv/layer.h"
#include "ops/output.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

Tensor run_into_new(const ConvLayer& layer, const View& x) {
  Tensor out = new_output(layer.check_input(x), x.dtype(), x);
  layer.run(out, x);
  return out;
}

void run_into_given(const ConvLayer& layer, const MutableView& out, const View& x) {
  check_output(out, layer.check_input(x), x.dtype());
  check_apart(out, x, "x");
  layer.run(out, x);
}

}  // namespace

Tensor conv(const View& x, const View& w, const std::optional<View>& bias,
            const ConvOptions& options) {
  return with_context("conv", [&] { return run_into_new(ConvLayer(w, bias, options), x); });
}

void conv_into(const MutableView& out, const View& x, const View& w,
               const std::optional<View>& bias, const ConvOptions& options) {
  with_context("conv", [&] {
    check_apart(out, w, "w");
    if (bias) {
      check_apart(out, *bias, "bias");
    }
    run_into_given(ConvLayer(w, bias, options), out, x);
  });
}

// A layer, and the copies of the weights that it refers to.
class Conv::Layer {
 public:
  Layer(const View& w, const std::optional<View>& bias, const ConvOptions& options)
      : w_(copy(w)),
        bias_(bias ? std::optional(copy(*bias)) : std::nullopt),
        layer_(w_, bias_, options) {}

  const ConvLayer& get() const { return layer_; }

 private:
  Tensor w_;
  std::optional<Tensor> bias_;
  ConvLayer layer_;
};

Conv::Conv(const View& w, const std::optional<View>& bias, const ConvOptions& options)
    : layer_(with_context("conv", [&] { return std::make_shared<Layer>(w, bias, options); })) {}

Tensor Conv::operator()(const View& x) const {
  return with_context("conv", [&] { return run_into_new(layer_->get(), x); });
}

void Conv::run_into(const MutableView& out, const View& x) const {
  with_context("conv", [&] { run_into_given(layer_->get(), out, x); });
}

Dims Conv::output_shape(const Dims& input_shape) const {
  return with_context("conv", [&] { return layer_->get().geometry(input_shape).output_shape(); });
}

}  // namespace stridewise
