// A set of connected operators, with its inputs and outputs.

#ifndef STRIDEWISE_GRAPH_GRAPH_H
#define STRIDEWISE_GRAPH_GRAPH_H

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "gnode.h"
#include "operator.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace ge {

/// A handle: copies are the same graph. What a call skips or refuses is told by GEGetWarningMsg.
class STRIDEWISE_GE_API Graph {
  using Text = stridewise::graph_mode::Text;

 public:
  Graph() : Graph("") {}
  explicit Graph(const char* name);
  explicit Graph(const std::string& name) : Graph(name.c_str()) {}

  // Moving is copying, so that no handle is ever left without a graph.
  Graph(const Graph&) = default;
  Graph& operator=(const Graph&) = default;

  /// Takes in all that is connected now to these Data nodes, or to these nodes without inputs.
  /// Connections that are made later are not seen.
  Graph& SetInputs(const std::vector<Operator>& inputs);

  /// Whether SetInputs has found somewhere to start, and no two nodes with one name.
  bool IsValid() const;

  // These follow SetInputs. No index, or an empty name, stands for all of a node's outputs.

  Graph& SetOutputs(const std::vector<Operator>& outputs);
  Graph& SetOutputs(const std::vector<std::pair<Operator, std::vector<size_t>>>& outputs);
  Graph& SetOutputs(const std::vector<std::pair<Operator, AscendString>>& outputs);
  Graph& SetOutputs(const std::vector<std::pair<Operator, std::string>>& outputs) {
    std::vector<std::pair<Operator, AscendString>> portable;
    portable.reserve(outputs.size());
    for (const auto& output : outputs) {
      portable.emplace_back(output.first, output.second.c_str());
    }
    return SetOutputs(portable);
  }

  /// Nodes that count as part of the computation though they give no result.
  Graph& SetTargets(const std::vector<Operator>& targets);

  /// Only records the node for the searches below.
  graphStatus AddOp(const Operator& node);
  graphStatus FindOpByName(Text name, Operator& node) const;
  graphStatus FindOpByType(Text type, std::vector<Operator>& nodes) const;

  graphStatus GetAllOpName(std::vector<AscendString>& names) const;
  graphStatus GetAllOpName(std::vector<std::string>& names) const {
    std::vector<AscendString> portable;
    const graphStatus status = GetAllOpName(portable);
    names = stridewise::graph_mode::as_standard(portable);
    return status;
  }

  graphStatus GetName(AscendString& name) const;

  /// The library cannot hold the client's kind of string, so the calling thread keeps it.
  const std::string& GetName() const {
    static thread_local std::set<std::string> names;
    AscendString name;
    GetName(name);
    return *names.insert(name.GetString()).first;
  }

 private:
  friend struct stridewise::graph_mode::Access;

  std::shared_ptr<stridewise::graph_mode::GraphState> state_;
};

}  // namespace ge
// NOLINTEND(readability-identifier-naming)

#endif
