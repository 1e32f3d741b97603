// Writes a graph out for reading. Building an offline model is not implemented.

#ifndef STRIDEWISE_GE_GE_IR_BUILD_H
#define STRIDEWISE_GE_GE_IR_BUILD_H

#include <cstddef>

#include "../graph/graph.h"
#include "ge_api_types.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace ge {

/// For the path "folder/name", writes folder/ge_proto_name.txt and folder/ge_onnx_name.pbtxt. A
/// path that ends at the folder takes the graph's name. `length` must be that of `path`.
STRIDEWISE_GE_API graphStatus aclgrphDumpGraph(const Graph& graph, const char* path, size_t length);

}  // namespace ge
// NOLINTEND(readability-identifier-naming)

#endif
