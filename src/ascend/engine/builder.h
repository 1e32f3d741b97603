// The engine's tracer, with shorthand for lowering and a fingerprint of all that was traced.

#pragma once

#include <string>
#include <vector>

#include "graph/plan/tracer.h"

namespace stridewise::ascend {

using graph::Attributes;
using graph::Integers;
using graph::no_value;
using graph::Op;
using graph::ValueId;

inline Integers as_list(const Dims& dims) {
  return {dims.begin(), dims.end()};
}

class STRIDEWISE_API Builder {
 public:
  using Read = graph::Tracer::Read;

  /// An input that has this shape now. The port may admit others.
  ValueId input(const Port& port, const Dims& shape, Read read);

  /// A constant that `name` identifies, among all the builders whose fingerprints are compared.
  ValueId weights(const std::string& name, DType dtype, const Dims& shape, Read read);

  ValueId constant(const View& data);
  ValueId list(const Integers& values);
  ValueId scalar(const Scalar& value, DType dtype);

  void output(const std::string& name, ValueId value);

  /// What plans and errors call the nodes that follow.
  void set_node_name(const std::string& name) { node_name_ = name; }

  /// Throws if the engine refuses the node.
  ValueId node(Op op, const std::vector<ValueId>& inputs, const Attributes& attributes = {});

  /// Axis `i` of the result is axis `order[i]` of `value`.
  ValueId transposed(ValueId value, const Dims& order);

  ValueId cast(ValueId value, DType to);

  /// Adds axes of size 1, until the value has `rank` and its own begin at `first_axis`.
  ValueId aligned(ValueId value, int rank, int first_axis);

  DType dtype(ValueId value) const { return tracer_.dtype(value); }
  Dims shape(ValueId value) const { return tracer_.shape(value); }

  /// Row-major.
  Tensor data(ValueId value);
  Integers integers(ValueId value);

  /// Whether the graph depends on the data of this input.
  bool has_read(ValueId input) const { return tracer_.has_read(input); }

  /// Builders with the same fingerprint have the same graph.
  const std::string& fingerprint() const { return fingerprint_; }

  graph::Graph finish() && { return std::move(tracer_).finish(); }

 private:
  void record(const std::string& entry);

  graph::Tracer tracer_;
  std::string node_name_;
  std::string fingerprint_;
};

}  // namespace stridewise::ascend
