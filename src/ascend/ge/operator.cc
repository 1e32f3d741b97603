// Operator's ports and connections.

#include <algorithm>
#include <atomic>

#include "ascend/ge/boundary.h"
#include "ascend/ge/node.h"
#include "core/fail.h"

namespace ge {
namespace {

using namespace stridewise::graph_mode;
using stridewise::concatenate;
using stridewise::fail;

// Far above what any graph has, and low enough to catch a count that was negative.
constexpr uint32_t max_slots = 1 << 16;

// An empty handle reads as a node that has nothing.
const Node& readable(const std::shared_ptr<Node>& node) {
  static const Node* const nothing = new Node;
  return node ? *node : *nothing;
}

std::string slot_name(Text port, uint32_t slot) {
  return concatenate(port.characters, slot);
}

const std::string& name_at(const Node& node, const Ports& ports, uint32_t index) {
  if (index >= ports.list.size()) {
    fail(node.description(), " has no ", &ports == &node.inputs ? "input " : "output ", index);
  }
  return ports.list[index].name;
}

TensorDesc desc_at(const Ports& ports, uint32_t index) {
  return index < ports.list.size() ? ports.list[index].desc : TensorDesc();
}

TensorDesc desc_named(const Ports& ports, Text name) {
  const TensorDesc* desc = ports.find(name.characters);
  return desc != nullptr ? *desc : TensorDesc();
}

void update(Node& node, Ports Node::*side, Text name, const TensorDesc& desc) {
  TensorDesc* port = (node.*side).find(name.characters);
  if (port == nullptr) {
    fail(node.description(), " has no such port as '", name.characters, "'");
  }
  *port = desc;
}

void add_port(const Operator& handle, Ports Node::*side, Text name) {
  warn_on_failure("adding a port", [&] {
    Ports& ports = Access::node_of(handle).*side;
    if (ports.find(name.characters) == nullptr) {
      ports.list.push_back({name.characters});
    }
  });
}

// Slots that exist already stay where they are.
void add_slots(const Operator& handle, Ports Node::*side, Text name, uint32_t count,
               size_t position) {
  warn_on_failure("adding dynamic ports", [&] {
    Ports& ports = Access::node_of(handle).*side;
    if (count > max_slots) {
      fail("'", name.characters, "' may have at most ", max_slots, " slots, got ", count);
    }

    position = std::min(position, ports.list.size());
    for (uint32_t& slots = ports.slot_counts[name.characters]; slots < count; ++slots) {
      ports.list.insert(ports.list.begin() + position++, {slot_name(name, slots)});
    }
  });
}

int64_t next_number() {
  static std::atomic<int64_t> count;
  return count++;
}

}  // namespace

Operator::Operator(const char* type)
    : Operator(concatenate(Text(type).characters, "_", next_number()).c_str(), type) {}

Operator::Operator(const char* name, const char* type) : node_(make_node({})) {
  node_->name = Text(name).characters;
  node_->type = Text(type).characters;
}

graphStatus Operator::GetName(AscendString& name) const {
  name = as_portable(readable(node_).name);
  return IsEmpty() ? GRAPH_FAILED : GRAPH_SUCCESS;
}

graphStatus Operator::GetOpType(AscendString& type) const {
  type = as_portable(readable(node_).type);
  return IsEmpty() ? GRAPH_FAILED : GRAPH_SUCCESS;
}

Operator& Operator::SetInput(Text input, const Operator& source) {
  warn_on_failure("SetInput", [&] {
    Node& from = Access::node_of(source);
    if (from.outputs.list.size() != 1) {
      fail(from.description(), " has ", from.outputs.list.size(), " outputs, so input '",
           input.characters, "' of ", Access::node_of(*this).description(), " must name one");
    }
    SetInput(input, source, 0);
  });
  return *this;
}

Operator& Operator::SetInput(Text input, const Operator& source, Text output) {
  warn_on_failure("SetInput", [&] {
    connect(Access::node_of(*this), input.characters,
            {&Access::node_of(source), output.characters});
  });
  return *this;
}

Operator& Operator::SetInput(Text input, const Operator& source, uint32_t output) {
  warn_on_failure("SetInput", [&] {
    const Node& from = Access::node_of(source);
    SetInput(input, source, name_at(from, from.outputs, output));
  });
  return *this;
}

Operator& Operator::SetInput(uint32_t input, const Operator& source, uint32_t output) {
  warn_on_failure("SetInput", [&] {
    const Node& node = Access::node_of(*this);
    SetInput(name_at(node, node.inputs, input), source, output);
  });
  return *this;
}

Operator& Operator::SetInput(Text input, uint32_t slot, const Operator& source) {
  return SetInput(slot_name(input, slot), source);
}

Operator& Operator::SetInput(Text input, uint32_t slot, const Operator& source, Text output) {
  return SetInput(slot_name(input, slot), source, output);
}

Operator& Operator::AddControlInput(const Operator& source) {
  warn_on_failure("AddControlInput",
                  [&] { connect_control(Access::node_of(*this), Access::node_of(source)); });
  return *this;
}

void Operator::BreakConnect() const {
  if (!IsEmpty()) {
    disconnect(*node_);
  }
}

size_t Operator::GetInputsSize() const {
  return readable(node_).inputs.list.size();
}

TensorDesc Operator::GetInputDesc(uint32_t index) const {
  return desc_at(readable(node_).inputs, index);
}

TensorDesc Operator::GetInputDesc(Text name) const {
  return desc_named(readable(node_).inputs, name);
}

graphStatus Operator::TryGetInputDesc(Text name, TensorDesc& desc) const {
  const TensorDesc* found = readable(node_).inputs.find(name.characters);
  if (found == nullptr) {
    return GRAPH_FAILED;
  }
  desc = *found;
  return GRAPH_SUCCESS;
}

graphStatus Operator::UpdateInputDesc(Text name, const TensorDesc& desc) {
  return guard("UpdateInputDesc",
               [&] { update(Access::node_of(*this), &Node::inputs, name, desc); });
}

size_t Operator::GetOutputsSize() const {
  return readable(node_).outputs.list.size();
}

TensorDesc Operator::GetOutputDesc(uint32_t index) const {
  return desc_at(readable(node_).outputs, index);
}

TensorDesc Operator::GetOutputDesc(Text name) const {
  return desc_named(readable(node_).outputs, name);
}

graphStatus Operator::UpdateOutputDesc(Text name, const TensorDesc& desc) {
  return guard("UpdateOutputDesc",
               [&] { update(Access::node_of(*this), &Node::outputs, name, desc); });
}

int32_t Operator::GetDynamicInputNum(Text name) const {
  return static_cast<int32_t>(readable(node_).inputs.slots(name.characters).size());
}

TensorDesc Operator::GetDynamicInputDesc(Text name, uint32_t slot) const {
  return GetInputDesc(slot_name(name, slot));
}

graphStatus Operator::UpdateDynamicInputDesc(Text name, uint32_t slot, const TensorDesc& desc) {
  return UpdateInputDesc(slot_name(name, slot), desc);
}

int32_t Operator::GetDynamicOutputNum(Text name) const {
  return static_cast<int32_t>(readable(node_).outputs.slots(name.characters).size());
}

TensorDesc Operator::GetDynamicOutputDesc(Text name, uint32_t slot) const {
  return GetOutputDesc(slot_name(name, slot));
}

graphStatus Operator::UpdateDynamicOutputDesc(Text name, uint32_t slot, const TensorDesc& desc) {
  return UpdateOutputDesc(slot_name(name, slot), desc);
}

graphStatus Operator::GetInputConstData(Text input, Tensor& data) const {
  const ByName<Outlet>& sources = readable(node_).wiring.sources;
  const auto edge = sources.find(input.characters);
  const bool is_constant = edge != sources.end() && edge->second.node->is_constant();
  const Tensor* value = is_constant ? edge->second.node->attribute<Tensor>("value") : nullptr;
  if (value == nullptr) {
    return GRAPH_FAILED;
  }
  data = value->Clone();
  return GRAPH_SUCCESS;
}

void Operator::InputRegister(Text name) {
  add_port(*this, &Node::inputs, name);
}

void Operator::OutputRegister(Text name) {
  add_port(*this, &Node::outputs, name);
}

void Operator::DynamicInputRegister(Text name, uint32_t count, bool push_back) {
  add_slots(*this, &Node::inputs, name, count, push_back ? SIZE_MAX : 0);
}

void Operator::DynamicInputRegisterByIndex(Text name, uint32_t count, size_t position) {
  add_slots(*this, &Node::inputs, name, count, position);
}

void Operator::DynamicOutputRegister(Text name, uint32_t count, bool push_back) {
  add_slots(*this, &Node::outputs, name, count, push_back ? SIZE_MAX : 0);
}

}  // namespace ge
