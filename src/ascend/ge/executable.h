// A graph that has been added to a session, or loaded as an offline model.

#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "ascend/ge/network.h"
#include "ascend/ge/settings.h"
#include "ascend/ge/variables.h"

namespace stridewise::graph_mode {

/// It is translated for each new kind of inputs, which is when its rules are checked. Kinds that
/// translate alike share one program, and so its packed weights. Many threads may use it at once.
class Executable {
 public:
  /// What a graph has only in a session.
  struct Ties {
    std::shared_ptr<GraphState> graph;  ///< It is told the plan, for dumps.
    std::shared_ptr<Variables> variables;
    SaveHook on_save;
  };

  /// The network must have no cycle.
  Executable(Network network, Settings settings, Ties ties = {})
      : network_(std::move(network)), settings_(std::move(settings)), ties_(std::move(ties)) {}

  const Network& network() const { return network_; }
  size_t output_count() const { return network_.outputs.size(); }

  /// Tensors without data, as the Data nodes describe them. Where one does not, its rank is
  /// unknown.
  std::vector<ge::Tensor> declared_inputs() const;

  /// Compiles for inputs like these, and describes the outputs. It gives nothing if that takes
  /// sizes or values that they lack.
  std::optional<std::vector<ge::TensorDesc>> prepare(std::span<const ge::Tensor> inputs);

  /// The same, except that it throws rather than give nothing.
  std::vector<ge::TensorDesc> fixed_outputs(const std::vector<ge::TensorDesc>& inputs);

  /// The inputs must be in the host's memory.
  std::vector<ge::Tensor> run(std::span<const ge::Tensor> inputs);

 private:
  struct Variant;

  std::span<const ge::Tensor> checked(std::span<const ge::Tensor> inputs, bool needs_data) const;
  std::unique_lock<std::mutex> lock_variables() const;
  std::vector<ge::Tensor> with_variables(std::span<const ge::Tensor> inputs) const;
  std::shared_ptr<const Variant> variant_for(std::span<const ge::Tensor> inputs);
  std::shared_ptr<const Variant> compile(std::span<const ge::Tensor> inputs) const;

  Network network_;
  Settings settings_;
  Ties ties_;

  std::mutex mutex_;
  std::list<std::shared_ptr<const Variant>> variants_;  // The most recent first.
};

}  // namespace stridewise::graph_mode
