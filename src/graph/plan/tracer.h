// Builds a graph a node at a time on example shapes, for a front end whose translation depends on
// each value's exact type and shape, and sometimes on its data.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace stridewise::graph {

class Tracer {
 public:
  /// Gives a source's data, and is called only if that is needed.
  using Read = std::function<Tensor()>;

  /// An input that has this shape now. The port may admit others.
  ValueId input(const Port& port, const Dims& shape, Read read);
  ValueId constant(DType dtype, const Dims& shape, Read read);
  void output(const std::string& name, ValueId value);

  /// A node with one output, of an operator that is not dynamic. Throws if it cannot be planned.
  ValueId node(const std::string& name, Op op, const std::vector<ValueId>& inputs,
               const Attributes& attributes);

  DType dtype(ValueId value) const { return graph_.type(value).dtype; }
  Dims shape(ValueId value) const { return *graph_.type(value).shape; }

  /// Computes a value, from whichever sources it depends on.
  Tensor data(ValueId value);

  /// Whether the data of this input has been asked for.
  bool has_read(ValueId input) const { return entries_[input].known.has_value(); }

  Graph finish() &&;

 private:
  struct Entry {
    Read read{};
    std::optional<Tensor> known{};
    std::optional<Node> producer{};  // It is parsed, unlike the graph's copy.
  };

  ValueId add_source(DType dtype, const Dims& shape, Read read);
  void plan_alone(ValueId value, bool evaluates);

  Graph graph_;                 // It gets its constants last, so that planning packs no weights.
  std::vector<Entry> entries_;  // One for each value, after those that it depends on.
};

}  // namespace stridewise::graph
