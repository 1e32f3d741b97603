// Works out element types, ranks and what sizes it can, without planning or running anything.

#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/ir/schema.h"

namespace stridewise::graph {

/// What is known of a tensor before a run.
struct Forecast {
  static Forecast of(const View& data) { return {TensorType::of(data), data.strides(), data}; }

  TensorType type;
  std::optional<Dims> strides{};
  std::optional<View> data{};
};

/// The outputs of a node's body number `index`, given all its inputs.
using BodyForecaster = std::function<std::vector<Forecast>(const Node& node, int index,
                                                           const std::vector<Forecast>& inputs)>;

/// What is known of a graph's values: their types and constants, and whatever has been learnt
/// since.
class Forecasts {
 public:
  /// By default a body is forecast by its nodes' rules too.
  explicit Forecasts(const Graph& graph, BodyForecaster bodies = {});

  const Graph& graph() const { return graph_; }

  Forecast of(ValueId value) const;
  void set(ValueId value, Forecast forecast);

  void set_inputs(const std::vector<Forecast>& inputs);
  std::vector<Forecast> outputs() const;

  /// Sets the node's outputs by its row's rules.
  void infer(const Node& node);

 private:
  friend class Inference;

  const Graph& graph_;
  BodyForecaster bodies_;
  std::unordered_map<ValueId, Forecast> learnt_;
};

/// What a rule sees of its node.
class Inference {
 public:
  Inference(const Forecasts& forecasts, const Node& node) : forecasts_(forecasts), node_(node) {}

  const Node& node() const { return node_; }

  template <class Options>
  const Options& options() const {
    return node_.options_as<Options>();
  }

  int input_count() const { return node_.own_input_count(); }
  bool has_input(int index) const {
    return index < input_count() && node_.inputs[index] != no_value;
  }

  // These are for an input that is given.
  TensorType input(int index) const { return forecasts_.of(node_.inputs[index]).type; }
  std::optional<View> data(int index) const { return forecasts_.of(node_.inputs[index]).data; }

  /// The entries of a short list, if they are known.
  std::optional<Dims> integers(int index) const;

  /// How many elements an input has, if that is known.
  std::optional<int64_t> length(int index) const;

  /// The types of a body's own inputs. Throws if it declares another number of them.
  std::vector<TensorType> body_inputs(int index, ControlFlow::Turn turn) const;

  /// The types of a body's outputs, the first time that it runs.
  std::vector<TensorType> body(int index) const;

 private:
  const Forecasts& forecasts_;
  const Node& node_;
};

/// Gives a type to each value of a sorted and parsed graph whose inputs have theirs.
void infer_types(Graph& graph);

/// The same for one node's outputs.
void infer_types(Graph& graph, const Node& node);

/// The type of the first output of a node that stands alone.
TensorType infer_type(Op op, const std::vector<TensorType>& inputs, Attributes attributes = {});

}  // namespace stridewise::graph
