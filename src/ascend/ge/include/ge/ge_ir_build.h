// Builds offline models, and writes a graph out for reading.

#ifndef STRIDEWISE_GE_GE_IR_BUILD_H
#define STRIDEWISE_GE_GE_IR_BUILD_H

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "../graph/graph.h"
#include "ge_api_types.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace ge {

/// A whole model, which may be copied to another process or machine.
struct ModelBufferData {
  std::shared_ptr<uint8_t> data;
  uint64_t length;
};

STRIDEWISE_GE_API graphStatus
aclgrphBuildInitialize(const std::map<AscendString, AscendString>& options);

inline graphStatus aclgrphBuildInitialize(const std::map<std::string, std::string>& options) {
  return aclgrphBuildInitialize(stridewise::graph_mode::as_portable(options));
}

STRIDEWISE_GE_API void aclgrphBuildFinalize();

/// The Data nodes' descriptors, or else the option INPUT_SHAPE, must give all the inputs' sizes.
STRIDEWISE_GE_API graphStatus aclgrphBuildModel(const Graph& graph,
                                                const std::map<AscendString, AscendString>& options,
                                                ModelBufferData& model);

inline graphStatus aclgrphBuildModel(const Graph& graph,
                                     const std::map<std::string, std::string>& options,
                                     ModelBufferData& model) {
  return aclgrphBuildModel(graph, stridewise::graph_mode::as_portable(options), model);
}

/// Writes the file whose name is `path` followed by ".om".
STRIDEWISE_GE_API graphStatus aclgrphSaveModel(const char* path, const ModelBufferData& model);

inline graphStatus aclgrphSaveModel(const std::string& path, const ModelBufferData& model) {
  return aclgrphSaveModel(path.c_str(), model);
}

/// For the path "folder/name", writes folder/ge_proto_name.txt and folder/ge_onnx_name.pbtxt. A
/// path that ends at the folder takes the graph's name. `length` must be that of `path`.
STRIDEWISE_GE_API graphStatus aclgrphDumpGraph(const Graph& graph, const char* path, size_t length);

}  // namespace ge
// NOLINTEND(readability-identifier-naming)

#endif
