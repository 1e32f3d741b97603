#include "ascend/ge/lowering/builder.h"

#include <algorithm>

#include "graph/plan/node.h"
#include "ops/shape/rules.h"
#include "stridewise/copy.h"

namespace stridewise::graph_mode {
namespace {

// Shapes, pads and axes. A longer list can only be a mistake.
constexpr int64_t max_list_size = int64_t{2} * max_rank;

bool is_planned(const graph::Node& node, size_t input) {
  const uint32_t planned = graph::find_operator(node.type)->planned_inputs;
  return input < 32 && (planned & graph::inputs_at(input)) != 0;
}

std::string recipe_of(const Tensor& contiguous) {
  const std::span<const std::byte> bytes = contiguous.storage();
  return concatenate(contiguous.dtype(), contiguous.shape(),
                     std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

template <class Entry>
std::string recipe_of(const std::vector<Entry>& list) {
  std::string text;
  for (const Entry& entry : list) {
    text += concatenate(Scalar(entry), ",");
  }
  return text;
}

std::string recipe_of(float number) {
  return to_string(Scalar(number));
}

template <class Value>
std::string recipe_of(const Value& value) {
  return concatenate(value);
}

}  // namespace

Dims inverse(const Dims& order) {
  Dims undone = order;
  for (int axis = 0; axis < order.size(); ++axis) {
    undone[order[axis]] = axis;
  }
  return undone;
}

ValueId Builder::add(Entry entry, const std::string& recipe) {
  entries_.push_back(std::move(entry));
  recipe_ += concatenate(recipe.size(), ":", recipe);
  return static_cast<ValueId>(entries_.size()) - 1;
}

ValueId Builder::input(const Port& port, const Dims& shape, Read read) {
  const ValueId value =
      add({.dtype = port.dtype, .shape = shape, .read = std::move(read), .is_input = true},
          concatenate("input ", port));
  inputs_.push_back({port, value});
  return value;
}

ValueId Builder::weights(const std::string& name, DType dtype, const Dims& shape, Read read) {
  return add({dtype, shape, std::move(read)}, concatenate("weights ", name));
}

ValueId Builder::constant(const View& data) {
  const Tensor owned = copy(data);
  return add({.dtype = data.dtype(), .shape = data.shape(), .known = owned}, recipe_of(owned));
}

ValueId Builder::list(const Integers& values) {
  return constant(View(values, values.size()));
}

ValueId Builder::scalar(const Scalar& value, DType dtype) {
  return constant(Tensor::full({}, value, dtype));
}

void Builder::output(const std::string& name, ValueId value) {
  outputs_.push_back({{name, dtype(value), std::nullopt}, value});
  recipe_ += concatenate("output ", value, ";");
}

ValueId Builder::node(const std::string& type, const std::vector<ValueId>& inputs,
                      const Settings& settings) {
  graph::Node added = {node_name_, type, inputs, {}, {}};
  std::string recipe;
  for (const auto& [name, value] : settings) {
    added.attributes.set(name, value);
    recipe += concatenate(name, "=", std::visit([](auto& held) { return recipe_of(held); }, value));
  }
  return add_node(std::move(added), std::move(recipe));
}

ValueId Builder::add_node(graph::Node node, std::string recipe) {
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] != no_value && is_planned(node, index)) {
      data(node.inputs[index]);
    }
  }

  recipe += concatenate(" ", node.type, " ", recipe_of(node.inputs));
  node.outputs = {static_cast<ValueId>(entries_.size())};
  const ValueId value = add({.producer = std::move(node)}, recipe);
  ask_engine(value, /*evaluates=*/false);
  return value;
}

// The node is planned in a graph of its own, which has no constants, so no weights are packed.
void Builder::ask_engine(ValueId value, bool evaluates) {
  graph::Node node = *entries_[value].producer;
  graph::Graph alone;
  graph::PlanBuilder plan(alone);
  for (int index = 0; index < std::ssize(node.inputs); ++index) {
    if (ValueId& input = node.inputs[index]; input != no_value) {
      const Entry& entry = entries_[input];
      input = alone.add_value("");
      plan.place(input, evaluates || is_planned(node, index)
                            ? plan.add_known(*entry.known)
                            : plan.add_input(index, TensorSpec::dense(entry.dtype, entry.shape)));
    }
  }
  node.outputs = {alone.add_value("")};

  graph::SharedObjects shared;
  graph::plan_node(node, /*row_major=*/true, shared, plan);
  if (evaluates) {
    plan.evaluate(0);
  }

  const graph::Location& result = plan.location_of(node.outputs[0]);
  entries_[value].dtype = result.spec.dtype;
  entries_[value].shape = result.spec.shape;
  if (plan.is_known(result)) {
    entries_[value].known = plan.data_at(result);
  }
}

Tensor Builder::data(ValueId value) {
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
      ask_engine(missing.back(), /*evaluates=*/true);
    }
  }
  return *entries_[value].known;
}

Integers Builder::integers(ValueId value) {
  if (element_count(shape(value)) > max_list_size) {
    fail("expected at most ", max_list_size, " integers, got shape ", shape(value));
  }

  const Tensor known = data(value);
  Integers values;
  for_each_index(known.shape(),
                 [&](const Dims& index) { values.push_back(known.at(index).as<int64_t>()); });
  return values;
}

const graph::Node* Builder::producer(ValueId value, std::string_view type) const {
  const std::optional<graph::Node>& node = entries_[value].producer;
  return node && node->type == type ? &*node : nullptr;
}

ValueId Builder::transposed(ValueId value, const Dims& order) {
  if (order == all_axes(order.size())) {
    return value;
  }
  if (const graph::Node* pad = producer(value, "Pad")) {
    return padded_after_transposing(*pad, order);
  }

  if (const std::optional<Dims> earlier = transposition({value}, order.size())) {
    Dims both;
    for (const int64_t axis : order) {
      both.push_back((*earlier)[axis]);
    }
    return transposed(entries_[value].producer->inputs[0], both);
  }
  return node("Transpose", {value}, {{"perm", as_list(order)}});
}

// This leaves the Pad next to the convolution that asked for the order.
ValueId Builder::padded_after_transposing(graph::Node pad, const Dims& order) {
  enum Input : int { x, pads, value, axes };
  pad.inputs.resize(axes + 1, no_value);
  Integers moved =
      pad.inputs[axes] != no_value ? integers(pad.inputs[axes]) : as_list(all_axes(order.size()));
  for (int64_t& axis : moved) {
    axis = inverse(order)[axis];
  }

  pad.inputs[x] = transposed(pad.inputs[x], order);
  pad.inputs[axes] = list(moved);
  std::string recipe = concatenate("settings of ", pad.outputs[0]);
  return add_node(std::move(pad), std::move(recipe));
}

std::optional<Dims> Builder::transposition(const std::vector<ValueId>& values, int rank) const {
  for (const ValueId value : values) {
    const graph::Node* transpose = producer(value, "Transpose");
    if (transpose != nullptr && shape(value).size() == rank) {
      return transpose->attributes.get<Integers>("perm");
    }
  }
  return std::nullopt;
}

ValueId Builder::elementwise(const std::string& type, std::vector<ValueId> operands,
                             const Settings& settings) {
  Dims result;
  for (const ValueId operand : operands) {
    result = broadcast_shape(result, shape(operand));
  }

  const std::optional<Dims> order = transposition(operands, result.size());
  if (!order) {
    return node(type, operands, settings);
  }
  for (ValueId& operand : operands) {
    if (const int rank = shape(operand).size(); rank > 0) {
      operand = transposed(aligned(operand, result.size(), result.size() - rank), inverse(*order));
    }
  }
  return transposed(node(type, operands, settings), *order);
}

ValueId Builder::cast(ValueId value, DType to) {
  // ONNX's defaults for the 8-bit floats are not those of aclnn's Cast.
  const Settings settings = {{"to", to}, {"saturate", int64_t{0}}, {"round_mode", "nearest"}};
  return dtype(value) == to ? value : elementwise("Cast", {value}, settings);
}

ValueId Builder::aligned(ValueId value, int rank, int first_axis) {
  Integers added = as_list(all_axes(rank));
  added.erase(added.begin() + first_axis, added.begin() + first_axis + shape(value).size());
  return added.empty() ? value : node("Unsqueeze", {value, list(added)});
}

graph::Graph Builder::finish() && {
  graph::Graph built = {{}, {}, std::move(inputs_), std::move(outputs_)};
  for (Entry& entry : entries_) {
    if (entry.producer) {
      built.add_value(entry.producer->name);
      built.nodes.push_back(*std::move(entry.producer));
    } else if (entry.is_input) {
      built.add_value("");
    } else {
      built.add_value("", entry.known ? *std::move(entry.known) : entry.read());
    }
  }
  return built;
}

}  // namespace stridewise::graph_mode
