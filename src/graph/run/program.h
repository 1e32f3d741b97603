#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "stridewise/model.h"

namespace stridewise::graph {

struct Preview;

/// A compiled graph. Its methods mean what `Model`'s do: many threads may call them at once, and
/// copies share their plans.
class Program {
 public:
  using Inputs = Model::Inputs;

  /// Throws if the graph is malformed, or if its inputs are static and it cannot run on them.
  explicit Program(Graph graph, const ModelOptions& options = {});

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

  std::vector<OutputInfo> prepare(const Inputs& inputs) const;
  std::vector<OutputInfo> prepare_shapes(const std::map<std::string, Dims>& shapes = {}) const;

  std::vector<Tensor> run(const Inputs& inputs, const RunOptions& options = {}) const;
  void run_into(const std::vector<MutableView>& outputs, const Inputs& inputs,
                const RunOptions& options = {}) const;
  std::vector<LayerProfile> profile(const Inputs& inputs, const RunOptions& options = {}) const;

  /// What those two `prepare`s find. It must not outlive the program.
  Preview preview(const Inputs& inputs) const;
  Preview preview_shapes(const std::map<std::string, Dims>& shapes = {}) const;

 private:
  struct Selection;
  struct State;
  class Call;

  std::shared_ptr<State> state_;
};

}  // namespace stridewise::graph
