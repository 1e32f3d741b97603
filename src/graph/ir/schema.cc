#include "graph/ir/schema.h"

#include <algorithm>

#include "core/check.h"
#include "core/fail.h"

namespace stridewise::graph {
namespace {

void check_inputs(const Node& node, const Operator& row) {
  const int given = node.own_input_count();
  for (int index = 0; index < std::max(given, row.inputs.size()); ++index) {
    const InputPort* port = row.inputs.find(index);
    const bool is_given = index < given && node.inputs[index] != no_value;
    if (is_given && (port == nullptr || port->is_fused)) {
      fail("input ", index, " is given, but ", row.name, " has no such input");
    }

    // A variadic port may have no inputs at all if it is optional, but never a gap.
    const bool is_gap = port != nullptr && port->is_variadic && index < given;
    if (port != nullptr && !is_given && (is_gap || !port->is_optional)) {
      fail("input ", index, " is missing");
    }
  }
}

void drop_trailing_gaps(std::vector<ValueId>& values) {
  while (!values.empty() && values.back() == no_value) {
    values.pop_back();
  }
}

std::any read_options(const Attributes& attributes, const Operator& row) {
  for (const auto& entry : attributes) {
    if (std::ranges::count(row.attributes(), entry.first, &AttributeReader::Asked::name) == 0) {
      fail(row.name, " has no attribute '", entry.first, "'");
    }
  }
  AttributeReader reader(&attributes);
  return row.implementation.read != nullptr ? row.implementation.read(reader) : std::any();
}

}  // namespace

const InputPort* InputPorts::find(int index) const {
  if (index < size_) {
    return &ports_[index];
  }
  return size_ > 0 && ports_[size_ - 1].is_variadic ? &ports_[size_ - 1] : nullptr;
}

int InputPorts::find(Role role) const {
  const InputPort* port = std::ranges::find(*this, role, &InputPort::role);
  return port != end() ? static_cast<int>(port - begin()) : -1;
}

const std::vector<AttributeReader::Asked>& Operator::attributes() const {
  static const auto lists = [] {
    std::vector<std::vector<AttributeReader::Asked>> all;
    for (const Operator* row : all_operators()) {
      AttributeReader reader;
      if (row->implementation.read != nullptr) {
        row->implementation.read(reader);
      }
      all.push_back(reader.asked());
    }
    return all;
  }();
  return lists[static_cast<size_t>(op)];
}

const Operator* find_operator(std::string_view name) {
  const auto row = std::ranges::find(all_operators(), name, &Operator::name);
  return row != all_operators().end() ? *row : nullptr;
}

Use use_of(const Node& node, int index) {
  return index < node.own_input_count() ? schema_of(node.op).inputs.find(index)->use : Use::data;
}

ValueId input_of(const Node& node, Role role) {
  return node.input(schema_of(node.op).inputs.find(role));
}

void set_input(Node& node, Role role, ValueId value) {
  const int index = schema_of(node.op).inputs.find(role);
  STRIDEWISE_DCHECK(index >= 0);
  node.inputs.resize(std::max<size_t>(node.inputs.size(), index + 1), no_value);
  node.inputs[index] = value;
}

void parse_node(Node& node) {
  const Operator& row = schema_of(node.op);
  check_inputs(node, row);
  if (node.capture_count == 0) {
    drop_trailing_gaps(node.inputs);
  }
  node.options = read_options(node.attributes, row);

  // The number of a Split's outputs counts, whether or not they are wanted.
  if (row.most_outputs != Operator::any_number) {
    drop_trailing_gaps(node.outputs);
  }
  if (std::ssize(node.outputs) > row.most_outputs) {
    fail("output ", node.outputs.size() - 1, " is asked for, but ", row.name,
         " has no such output");
  }

  const size_t bodies = row.control_flow != nullptr ? row.control_flow->bodies.size() : 0;
  if (node.bodies.size() != bodies) {
    fail("it must have ", bodies, " graphs, got ", node.bodies.size());
  }
}

}  // namespace stridewise::graph
