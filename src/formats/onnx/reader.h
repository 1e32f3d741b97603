#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>

#include "graph/ir/graph.h"

namespace stridewise::formats {

/// Turns the bytes of an ONNX file into a graph that keeps no reference to them. External data
/// needs the file's `path`. Everything that the library cannot run is listed in one error.
graph::Graph read_onnx(std::span<const std::byte> bytes,
                       const std::optional<std::filesystem::path>& path);

}  // namespace stridewise::formats
