#include "graph/plan/tracer.h"

#include "graph/ir/inference.h"
#include "graph/plan/node.h"

namespace stridewise::graph {

ValueId Tracer::add_source(DType dtype, const Dims& shape, Read read) {
  const ValueId value = graph_.add_value("");
  graph_.values[value].type = {dtype, shape};
  entries_.push_back({std::move(read)});
  return value;
}

ValueId Tracer::input(const Port& port, const Dims& shape, Read read) {
  graph_.inputs.push_back({port, add_source(port.dtype, shape, std::move(read))});
  return graph_.inputs.back().value;
}

ValueId Tracer::constant(DType dtype, const Dims& shape, Read read) {
  return add_source(dtype, shape, std::move(read));
}

void Tracer::output(const std::string& name, ValueId value) {
  graph_.outputs.push_back({{name, dtype(value), std::nullopt}, value});
}

ValueId Tracer::node(const std::string& name, Op op, const std::vector<ValueId>& inputs,
                     const Attributes& attributes) {
  const ValueId value = graph_.add_value(name);
  Node& parsed = entries_.emplace_back().producer.emplace(
      graph_.nodes.emplace_back(Node{name, op, inputs, {value}, attributes}));
  parse_node(parsed);
  infer_types(graph_, parsed);

  for (int index = 0; index < std::ssize(parsed.inputs); ++index) {
    if (parsed.inputs[index] != no_value && use_of(parsed, index) == Use::shaping) {
      data(parsed.inputs[index]);
    }
  }
  plan_alone(value, /*evaluates=*/false);
  return value;
}

void Tracer::plan_alone(ValueId value, bool evaluates) {
  const Node& node = *entries_[value].producer;
  PlanBuilder builder(graph_);
  for (int index = 0; index < std::ssize(node.inputs); ++index) {
    if (const ValueId input = node.inputs[index]; input != no_value) {
      const std::optional<Tensor>& known = entries_[input].known;
      builder.place(
          input, known ? builder.add_known(*known)
                       : builder.add_input(index, TensorSpec::dense(dtype(input), shape(input))));
    }
  }

  SharedObjects shared;
  plan_node(node, {.row_major = true}, shared, builder);
  if (evaluates) {
    builder.evaluate(0);
  }

  const Location result = builder.location_of(value);
  graph_.values[value].type.shape = result.spec.shape;
  if (builder.is_known(result)) {
    entries_[value].known = builder.data_at(result);
  }
}

Tensor Tracer::data(ValueId value) {
  std::vector<bool> is_needed(value + 1);
  is_needed[value] = true;
  std::vector<ValueId> missing;
  for (ValueId later = value; later >= 0; --later) {
    const Entry& entry = entries_[later];
    if (!is_needed[later] || entry.known) {
      continue;
    }
    missing.push_back(later);
    for (const ValueId input : entry.producer ? entry.producer->inputs : std::vector<ValueId>()) {
      if (input != no_value) {
        is_needed[input] = true;
      }
    }
  }

  for (; !missing.empty(); missing.pop_back()) {
    if (Entry& entry = entries_[missing.back()]; entry.read) {
      entry.known = entry.read();
    } else {
      plan_alone(missing.back(), /*evaluates=*/true);
    }
  }
  return *entries_[value].known;
}

Graph Tracer::finish() && {
  for (const Terminal& input : graph_.inputs) {
    entries_[input.value].read = nullptr;
  }
  for (ValueId value = 0; value < std::ssize(entries_); ++value) {
    if (entries_[value].read) {
      graph_.values[value].constant =
          entries_[value].known ? *entries_[value].known : entries_[value].read();
    }
  }
  return std::move(graph_);
}

}  // namespace stridewise::graph
