#include "ops/conv/layer.h"

#include "core/fail.h"
#include "ops/pad/geometry.h"
#include "ops/pad/pad.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

constexpr double cycles_per_nanosecond = 3;

// With no input channels, each output is a sum of nothing.
void write_bias(const MutableView& out, const std::optional<View>& bias) {
  Dims shape = Dims::repeated(out.rank(), 1);
  shape[1] = -1;
  const Tensor zero = Tensor::full(1, 0, out.dtype());
  copy_unchecked(out, bias.value_or(zero).reshape(shape).broadcast_to(out.shape()));
}

}  // namespace

ConvLayer::ConvLayer(const View& w, const std::optional<View>& bias, const ConvOptions& options)
    : options_(options), weights_(w, bias) {
  check_conv_weights(w, bias, options);
}

ConvGeometry ConvLayer::geometry(const Dims& input_shape) const {
  return {input_shape, weights_.w().shape(), options_};
}

Dims ConvLayer::check_input(const View& x) const {
  if (x.dtype() != weights_.w().dtype()) {
    fail("x must have the type of w, ", weights_.w().dtype(), "; got ", x.dtype());
  }
  return geometry(x.shape()).output_shape();
}

ConvProblem ConvLayer::problem(const TensorSpec& x, const TensorSpec& out) const {
  return {geometry(x.shape), x, out, fill_element(options_.pad_mode, options_.pad_value, x.dtype)};
}

void ConvLayer::run(const MutableView& out, const View& x, const ConvAlgorithm* forced) const {
  if (out.size() == 0) {
    return;
  }
  if (x.shape()[1] == 0) {
    write_bias(out, weights_.bias());
    return;
  }

  const PlanKey key = {TensorSpec::of(x), out.strides(), num_threads(), active_isa(), forced};
  const std::shared_ptr<const ConvPlan> plan = plans_.get(key, [&] {
    const ConvProblem posed = problem(key.x, TensorSpec::of(out));
    const ConvAlgorithm& algorithm = forced != nullptr ? *forced : choose_conv_algorithm(posed);
    return algorithm.plan(posed, weights_,
                          threads_for(*algorithm.cost(posed) / cycles_per_nanosecond));
  });

  const Buffer scratch(plan->scratch_bytes());
  plan->run(static_cast<const std::byte*>(x.data()), static_cast<std::byte*>(out.data()),
            scratch.data());
}

}  // namespace stridewise
