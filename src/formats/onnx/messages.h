// The messages of onnx.proto, as far as inference needs them. Each is parsed one level deep: names
// and nested messages stay views of the file's bytes until somebody asks for them.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "graph/ir/graph.h"

namespace stridewise::formats::onnx {

using Views = std::vector<std::string_view>;

/// Whether a domain is that of ONNX's own operators, which has two spellings.
inline bool is_standard(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

/// A StringStringEntryProto.
std::pair<std::string_view, std::string_view> key_and_value(std::string_view message);

struct ModelProto {
  explicit ModelProto(std::string_view message);

  std::optional<std::string_view> graph;
  std::optional<int64_t> opset;  ///< Of the standard domain.
  Views functions;

  std::map<std::string, std::string> metadata;
  ModelDescription description;  ///< Without the graph's part.
};

struct GraphProto {
  explicit GraphProto(std::string_view message);

  std::string_view name;
  std::string_view description;
  Views nodes;
  Views initializers;
  Views inputs;
  Views outputs;
  Views sparse_initializer_names;
};

/// What a node calls.
struct OperatorName {
  bool operator<(const OperatorName& other) const {
    return std::tie(domain, type, overload) < std::tie(other.domain, other.type, other.overload);
  }

  std::string_view domain;
  std::string_view type;
  std::string_view overload;
};

struct FunctionProto {
  explicit FunctionProto(std::string_view message);

  OperatorName name;
  std::optional<int64_t> opset;
  Views inputs;
  Views outputs;
  Views attributes;  ///< The names of those that have no default.
  Views default_attributes;
  Views nodes;
};

struct NodeProto {
  explicit NodeProto(std::string_view message);

  std::string_view name;
  OperatorName callee;
  Views inputs;
  Views outputs;
  Views attributes;
};

class TensorReader;

struct AttributeProto {
  explicit AttributeProto(std::string_view message);

  /// The message of the graph that it holds, if it holds one.
  std::optional<std::string_view> subgraph() const;

  /// Throws `Unsupported` for a kind that `Attributes` do not have.
  graph::Attributes::Attribute read(TensorReader& tensors) const;

  std::string_view encoded;
  std::string_view name;
  std::string_view reference;  ///< In a function, the attribute of the call that this stands for.
  int64_t type = 0;
};

struct ValueInfoProto {
  explicit ValueInfoProto(std::string_view message);

  /// All but the value. Throws `Unsupported` if it declares anything but a tensor of a known type.
  graph::Terminal read() const;

  std::string_view name;
  std::string_view type;
};

}  // namespace stridewise::formats::onnx
