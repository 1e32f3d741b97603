#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/onnx/source.h"
#include "graph/ir/graph.h"

namespace stridewise::formats {

struct ReadOptions {
  /// External data needs one of these two.
  std::optional<std::filesystem::path> path{};
  const Model::ExternalData* external_data = nullptr;

  /// Whether the bytes lie in a `Tensor` that nothing will read again. Their pages then go back to
  /// the system as the weights leave them.
  bool may_discard = false;

  /// The inputs whose defaults are to be left out, in order of name.
  std::span<const std::string> fed{};
};

/// It keeps no reference to the bytes.
struct OnnxModel {
  graph::Graph graph;
  std::vector<Port> optional_inputs;  ///< Their defaults have become constants.
  std::map<std::string, std::string> metadata;
  ModelDescription description;
  onnx::Source source;
};

/// Reads the bytes of an ONNX file. Everything that the library cannot run is listed in one error.
OnnxModel read_onnx(std::span<const std::byte> bytes, const ReadOptions& options = {});

}  // namespace stridewise::formats
