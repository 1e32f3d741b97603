// The public functions for a layer's activation by itself, and for its derivatives.

#include <algorithm>
#include <vector>

#include "core/device.h"
#include "core/fail.h"
#include "kernels/map/activation.h"
#include "ops/conv/arguments.h"
#include "ops/elementwise/derivative.h"
#include "ops/output.h"
#include "ops/pad/backward.h"
#include "stridewise/backward.h"

namespace stridewise {
namespace {

Activation activation_of(const MapConstants& constants) {
  return {static_cast<Activation::Kind>(constants.gamma), static_cast<float>(constants.alpha),
          static_cast<float>(constants.beta)};
}

template <class T>
void activate_rows(const kernels::MapRows& rows) {
  const auto& table = kernels::table<kernels::ActivationKernels>();
  const Activation activation = activation_of(rows.constants);
  const auto* const x = static_cast<const T*>(rows.inputs[0]);
  auto* const out = static_cast<T*>(rows.output);
  if constexpr (std::is_same_v<T, float>) {
    table.apply(activation, x, out, rows.count);
  } else {
    std::transform(x, x + rows.count, out,
                   [&](T value) { return table.evaluate(activation, value); });
  }
}

// The first of `inputs` is `x`. Any others are gradients.
Tensor map_with(const char* name, const Activation& activation,
                std::initializer_list<View> inputs) {
  return with_context(name, [&] {
    const View& x = *inputs.begin();
    check_gradient_type(x, "x");
    check_activation(activation);
    if (activation.kind == Activation::Kind::formula) {
      fail("only a model can apply a formula");
    }

    std::vector<TensorSpec> specs;
    for (const View& input : inputs) {
      require_cpu(input, "a gradient");
      if (input.dtype() != x.dtype() || input.shape() != x.shape()) {
        fail("a gradient must be ", x.dtype(), x.shape(), " like x, got ", input.dtype(),
             input.shape());
      }
      specs.push_back(TensorSpec::of(input));
    }

    Tensor out = new_output(x.shape(), x.dtype(), x);
    const MapConstants constants = {activation.alpha, activation.beta,
                                    static_cast<double>(activation.kind)};
    const MapFunction function =
        inputs.size() > 1 ? Derivative::of(activation).function(x.dtype())
                          : MapFunction::choose({activate_rows<float>, activate_rows<double>},
                                                x.dtype(), constants);
    const MutableView outputs[] = {out};
    MapPlan(function, specs, TensorSpec::of(out)).run({inputs, outputs, nullptr});
    return out;
  });
}

}  // namespace

Tensor activate(const View& x, const Activation& activation) {
  return map_with("activate", activation, {x});
}

Tensor activation_backward(const View& dy, const View& x, const Activation& activation) {
  return map_with("activation_backward", activation, {x, dy});
}

Tensor activation_double_backward(const View& ddx, const View& dy, const View& x,
                                  const Activation& activation) {
  return map_with("activation_double_backward", activation, {x, dy, ddx});
}

}  // namespace stridewise
