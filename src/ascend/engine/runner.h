// What a builder traced, compiled.

#pragma once

#include <string>
#include <vector>

#include "ascend/engine/builder.h"
#include "graph/run/program.h"

namespace stridewise::ascend {

/// Many threads may run one at once, and copies share their packed weights.
class STRIDEWISE_API Runner {
 public:
  Runner(Builder&& builder, const ModelOptions& options);

  const std::vector<Port>& inputs() const;
  std::vector<Tensor> run(const Model::Inputs& inputs) const;

  /// Plans for these inputs, and gives a line for each step.
  std::string plan(const Model::Inputs& inputs) const;

 private:
  graph::Program program_;
};

}  // namespace stridewise::ascend
