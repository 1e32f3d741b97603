// Exporters spell out the arithmetic on a shape wherever it is needed, and each new shape would
// pay for every repeat. Arithmetic on data is left as it is, since a second reader may cost a
// fusion.

#include <algorithm>
#include <numeric>
#include <string>
#include <unordered_map>

#include "core/shape.h"
#include "graph/ir/schema.h"
#include "graph/ir/structure.h"
#include "graph/passes/passes.h"

namespace stridewise::graph {
namespace {

// Larger constants are told apart by their names.
constexpr int64_t most_compared_elements = 64;

// Bytes that are equal only if all that was added is.
class Signature {
 public:
  template <class T>
  void add(const T& item) {
    if constexpr (std::ranges::range<T>) {
      add(std::ssize(item));
      for (const auto& entry : item) {
        add(entry);
      }
    } else {
      static_assert(std::is_scalar_v<T>);
      bytes_.append(reinterpret_cast<const char*>(&item), sizeof(item));
    }
  }

  void add(const Tensor& tensor) {
    add(tensor.dtype());
    add(tensor.shape());
    for_each_index(tensor.shape(), [&](const Dims& index) { add(tensor.at(index).code()); });
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

std::string signature_of(const Graph& graph, const Node& node) {
  Signature signature;
  signature.add(node.op);

  signature.add(node.inputs.size());
  for (const ValueId input : node.inputs) {
    const Tensor* constant = graph.constant(input);
    const bool is_compared = constant != nullptr && constant->size() <= most_compared_elements;
    signature.add(is_compared);
    is_compared ? signature.add(*constant) : signature.add(input);
  }

  // A Cast that was a CastLike has no attribute for its type.
  signature.add(node.outputs.size());
  for (const ValueId output : node.outputs) {
    signature.add(output != no_value ? static_cast<int>(graph.type(output).dtype) : -1);
  }

  for (const auto& [name, attribute] : node.attributes) {
    signature.add(name);
    signature.add(attribute.index());
    std::visit([&](const auto& setting) { signature.add(setting); }, attribute);
  }
  return signature.bytes();
}

// Whether the node makes sizes or indices, or reads nothing but constants and what follows from
// those.
bool is_bookkeeping(const Graph& graph, const Node& node, const std::vector<bool>& is_derived) {
  const auto follows = [&](ValueId input) { return input != no_value && is_derived[input]; };
  const auto is_data = [&](ValueId input) {
    return input != no_value && !is_derived[input] && !graph.values[input].is_constant();
  };
  const auto is_index = [&](ValueId output) {
    return output == no_value || graph.type(output).dtype == DType::int64;
  };
  return node.bodies.empty() && !schema_of(node.op).has(is_random) &&
         (std::ranges::all_of(node.outputs, is_index) ||
          (std::ranges::any_of(node.inputs, follows) &&
           std::ranges::none_of(node.inputs, is_data)));
}

}  // namespace

void merge_repeats(Graph& graph) {
  std::vector<ValueId> originals(graph.values.size());
  std::iota(originals.begin(), originals.end(), 0);
  std::vector<bool> is_derived(graph.values.size());
  std::unordered_map<std::string, const Node*> firsts;

  for (Node& node : graph.nodes) {
    for (ValueId& input : node.inputs) {
      input = input != no_value ? originals[input] : no_value;
    }
    if (!is_bookkeeping(graph, node, is_derived)) {
      continue;
    }

    const Node& first = *firsts.try_emplace(signature_of(graph, node), &node).first->second;
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (const ValueId output = node.outputs[index]; output != no_value) {
        originals[output] = first.outputs[index];
        is_derived[output] = true;
      }
    }
  }
  drop_unused(graph);
}

}  // namespace stridewise::graph
