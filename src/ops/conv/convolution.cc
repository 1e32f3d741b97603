#include "ops/conv/convolution.h"

#include "ops/conv/arguments.h"
#include "runtime/memory.h"
#include "stridewise/runtime.h"

namespace stridewise {

std::shared_ptr<const ConvPlan> Convolution::plan(const ConvSpecs& specs) const {
  return plan(specs, [&](size_t /*part*/, const ConvProblem& problem, const ConvWeights& weights) {
    return plan_conv(problem, weights, forced());
  });
}

std::shared_ptr<const ConvPlan> Convolution::plan(const ConvSpecs& specs,
                                                  PartPlanner plan_part) const {
  if (specs.residual) {
    check_conv_residual(*specs.residual, specs.out, quantization());
  }
  if (element_count(specs.out.shape) == 0) {
    return std::make_shared<EmptyPlan>();
  }
  return make_plan(specs, plan_part);
}

std::string Convolution::reason(const ConvSpecs& specs) const {
  return element_count(specs.out.shape) == 0 ? "there is nothing to write" : justify(specs);
}

std::shared_ptr<const ConvPlan> Convolution::recent_plan(const ConvSpecs& specs) const {
  return plans_.get(PlanKey{specs, num_threads(), active_isa()}, [&] { return plan(specs); });
}

void Convolution::run(const MutableView& out, const View& x,
                      const std::optional<View>& residual) const {
  const std::shared_ptr<const ConvPlan> planned =
      recent_plan({TensorSpec::of(x), TensorSpec::of(out),
                   residual ? std::optional(TensorSpec::of(*residual)) : std::nullopt});
  const Buffer scratch(planned->scratch_bytes());
  planned->run(ConvOperands::of(x, out, residual ? &*residual : nullptr), scratch.data());
}

}  // namespace stridewise
