#include "formats/onnx/unsupported_parts.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace stridewise::formats::onnx {
namespace {

using graph::Node;
using graph::ValueId;

// Nodes may come in any order, and nothing has yet checked how they are wired.
std::set<const Node*> nodes_in_use(const graph::Graph& graph, const std::vector<Node>& stand_ins) {
  std::multimap<ValueId, const Node*> producers;
  for (const std::vector<Node>* nodes : {&graph.nodes, &stand_ins}) {
    for (const Node& node : *nodes) {
      for (const ValueId output : node.outputs) {
        producers.emplace(output, &node);
      }
    }
  }
  producers.erase(graph::no_value);

  std::vector<ValueId> wanted;
  for (const graph::Terminal& output : graph.outputs) {
    wanted.push_back(output.value);
  }

  std::set<const Node*> used;
  while (!wanted.empty()) {
    const ValueId value = wanted.back();
    wanted.pop_back();
    while (const auto entry = producers.extract(value)) {
      if (const Node* node = entry.mapped(); used.insert(node).second) {
        wanted.insert(wanted.end(), node->inputs.begin(), node->inputs.end());
      }
    }
  }
  return used;
}

}  // namespace

void UnsupportedParts::add(Features features, std::vector<ValueId> inputs,
                           std::vector<ValueId> outputs) {
  stand_ins_.push_back({.name = "", .inputs = std::move(inputs), .outputs = std::move(outputs)});
  needs_.push_back(std::move(features));
}

void UnsupportedParts::add(std::string feature) {
  features_.insert(std::move(feature));
}

Features UnsupportedParts::settle(graph::Graph& graph) const {
  if (stand_ins_.empty()) {
    return features_;
  }

  const std::set<const Node*> used = nodes_in_use(graph, stand_ins_);
  Features features = features_;
  for (size_t index = 0; index < stand_ins_.size(); ++index) {
    if (used.contains(&stand_ins_[index])) {
      features.insert(needs_[index].begin(), needs_[index].end());
    }
  }
  if (!features.empty()) {
    return features;
  }

  std::vector<Node> kept;
  for (Node& node : graph.nodes) {
    if (used.contains(&node)) {
      kept.push_back(std::move(node));
    }
  }
  graph.nodes = std::move(kept);
  return {};
}

}  // namespace stridewise::formats::onnx
