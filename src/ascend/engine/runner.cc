#include "ascend/engine/runner.h"

#include "core/fail.h"
#include "graph/run/preview.h"

namespace stridewise::ascend {

Runner::Runner(Builder&& builder, const ModelOptions& options)
    : program_(std::move(builder).finish(), options) {}

const std::vector<Port>& Runner::inputs() const {
  return program_.inputs();
}

std::vector<Tensor> Runner::run(const Model::Inputs& inputs) const {
  return program_.run(inputs);
}

std::string Runner::plan(const Model::Inputs& inputs) const {
  const graph::Preview preview = program_.preview(inputs);
  std::string text = "plan\n";
  for (const graph::StagePreview& stage : preview.stages) {
    if (!stage.plan) {
      continue;
    }
    for (const graph::PlannedStep& planned : stage.plan->steps) {
      const TensorSpec& output = planned.outputs[0].spec;
      const std::string& algorithm = planned.step.algorithm;
      text += concatenate("  step ", planned.name, " = ", planned.type, "  ", output.dtype,
                          output.shape, algorithm.empty() ? "" : "  ", algorithm, "\n");
    }
  }
  return text;
}

}  // namespace stridewise::ascend
