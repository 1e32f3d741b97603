// Statuses of the classes that describe a graph.

#ifndef STRIDEWISE_GRAPH_GE_ERROR_CODES_H
#define STRIDEWISE_GRAPH_GE_ERROR_CODES_H

#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)
namespace ge {

using graphStatus = uint32_t;

const graphStatus GRAPH_SUCCESS = 0;
const graphStatus GRAPH_FAILED = 0xFFFFFFFF;
const graphStatus GRAPH_NOT_CHANGED = 1343242304;
const graphStatus GRAPH_PARAM_INVALID = 50331649;
const graphStatus GRAPH_NODE_WITHOUT_CONST_INPUT = 50331648;
const graphStatus GRAPH_NODE_NEED_REPASS = 50331647;
const graphStatus GRAPH_INVALID_IR_DEF = 50331646;
const graphStatus GRAPH_PARAM_OUT_OF_RANGE = 50331644;
const graphStatus GRAPH_MEM_OPERATE_FAILED = 50331539;
const graphStatus GRAPH_NULL_PTR = 50331538;

}  // namespace ge
// NOLINTEND(readability-identifier-naming)

#endif
