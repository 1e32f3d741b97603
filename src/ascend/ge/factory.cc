// The factory. Including all_ops.h here is what registers the library's own operators.

#include <mutex>

#include "all_ops.h"
#include "ascend/ge/node.h"

namespace stridewise::graph_mode {
namespace {

// It keeps nodes rather than functions that make them, since a client's library may be unloaded.
struct Registry {
  std::mutex mutex;
  ByName<Node> prototypes;
};

// Never destroyed, since a client's static destructors may use it.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

// Null for an unknown type. A prototype is never changed or removed.
const Node* prototype_of(Text type) {
  const std::lock_guard lock(registry().mutex);
  const auto entry = registry().prototypes.find(type.characters);
  return entry == registry().prototypes.end() ? nullptr : &entry->second;
}

}  // namespace

Registration::Registration(const ge::Operator& prototype) {
  const Node& node = Access::node_of(prototype);
  const std::lock_guard lock(registry().mutex);
  registry().prototypes.try_emplace(node.type, node);
}

}  // namespace stridewise::graph_mode

namespace ge {

using namespace stridewise::graph_mode;

Operator OperatorFactory::CreateOperator(Text name, Text type) {
  Operator handle;
  if (const Node* prototype = prototype_of(type)) {
    Access::node(handle) = make_node(*prototype);
    Access::node(handle)->name = name.characters;
  }
  return handle;
}

bool OperatorFactory::IsExistOp(Text type) {
  return prototype_of(type) != nullptr;
}

graphStatus OperatorFactory::GetOpsTypeList(std::vector<AscendString>& types) {
  const std::lock_guard lock(registry().mutex);
  types.clear();
  for (const auto& [type, prototype] : registry().prototypes) {
    types.push_back(as_portable(type));
  }
  return GRAPH_SUCCESS;
}

}  // namespace ge
