// A graph that has been added to a session.

#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "ascend/ge/network.h"
#include "ascend/ge/settings.h"

namespace stridewise::graph_mode {

/// It is translated for each new kind of inputs, which is when its rules are checked. Kinds that
/// translate alike share one program, and so its packed weights. Many threads may use it at once.
class Executable {
 public:
  /// Throws if the graph is not valid, or has a cycle.
  Executable(std::shared_ptr<GraphState> graph, Settings settings);

  size_t output_count() const { return network_.outputs.size(); }

  /// Tensors without data, as the Data nodes describe them. Where one does not, its rank is
  /// unknown.
  std::vector<ge::Tensor> declared_inputs() const;

  /// Compiles for inputs like these, and describes the outputs. It gives nothing if that takes
  /// sizes or values that they lack.
  std::optional<std::vector<ge::TensorDesc>> prepare(std::span<const ge::Tensor> inputs);

  /// The inputs must be in the host's memory.
  std::vector<ge::Tensor> run(std::span<const ge::Tensor> inputs);

 private:
  struct Variant;

  std::span<const ge::Tensor> checked(std::span<const ge::Tensor> inputs, bool needs_data) const;
  std::shared_ptr<const Variant> variant_for(std::span<const ge::Tensor> inputs);
  std::shared_ptr<const Variant> compile(std::span<const ge::Tensor> inputs) const;

  std::shared_ptr<GraphState> graph_;
  Network network_;
  Settings settings_;

  std::mutex mutex_;
  std::list<std::shared_ptr<const Variant>> variants_;  // The most recent first.
};

}  // namespace stridewise::graph_mode
