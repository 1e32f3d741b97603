// What the graph engine's tests share.

#pragma once

#include <string>
#include <vector>

#include "support/checks.h"
#include "support/graph.h"
#include "support/random.h"

namespace stridewise::testing {

using graph::Integers;
using graph::no_value;
using graph::ValueId;

/// A builder that can make up data, and keeps a value for each of its inputs.
class Network : public GraphBuilder {
 public:
  explicit Network(uint64_t seed = 1) : random(seed) {}

  Tensor uniform(const Dims& shape) {
    Tensor tensor = Tensor::empty(shape);
    random.fill_uniform(tensor);
    return tensor;
  }

  Tensor codes(const Dims& shape, DType dtype) { return copy(random.input(shape, dtype)); }

  ValueId feed(const std::string& name, const Tensor& data) {
    inputs.emplace(name, fed_.emplace_back(data));
    return input(name, data.dtype(), std::vector<Dimension>(data.rank()));
  }

  ValueId number(const Scalar& value, DType dtype = DType::float32) {
    return constant(Tensor::full({}, value, dtype));
  }

  ValueId list(const Integers& values) { return constant(View(values, values.size())); }

  /// With random weights and bias.
  ValueId conv(ValueId x, const Dims& weight_shape, const AttributeList& attributes = {}) {
    return node("Conv", {x, constant(uniform(weight_shape)), constant(uniform(weight_shape[0]))},
                attributes);
  }

  ValueId batch_normalization(ValueId x, int64_t channels) {
    const ValueId variance = node("Add", {constant(uniform(channels)), number(1.5)});
    return node("BatchNormalization", {x, constant(uniform(channels)), constant(uniform(channels)),
                                       constant(uniform(channels)), variance});
  }

  /// The types of the optimised graph's steps. Expects the results of the graph as written.
  std::vector<std::string> checked_steps(double tolerance = 1e-5) const {
    const graph::Program program = compile();
    const std::vector<Tensor> actual = program.run(inputs);
    const std::vector<Tensor> expected = compile({.optimize = false}).run(inputs);
    for (size_t index = 0; index < expected.size(); ++index) {
      EXPECT_EQ(actual[index].dtype(), expected[index].dtype());
      EXPECT_TRUE(is_close(actual[index], expected[index], tolerance, 0.1)) << "output " << index;
    }
    return step_types(program, inputs);
  }

  /// Why the optimised graph's last stage lacks some fusions.
  std::vector<std::string> objections() const {
    const graph::Program program = compile();
    std::vector<std::string> reasons;
    for (const auto& [node, why] : last_plan(program, inputs)->declined) {
      reasons.push_back(why.reason);
    }
    return reasons;
  }

  static std::vector<std::string> step_types(const graph::Program& program,
                                             const Model::Inputs& inputs) {
    std::vector<std::string> types;
    for (const LayerProfile& layer : program.profile(inputs)) {
      if (layer.type != "Copy") {
        types.push_back(layer.type);
      }
    }
    return types;
  }

  Random random;
  Model::Inputs inputs;

 private:
  std::vector<Tensor> fed_;
};

}  // namespace stridewise::testing
