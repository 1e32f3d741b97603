// Clients include this for the standard names that it brings into the global namespace.

#ifndef STRIDEWISE_GRAPH_ATTR_VALUE_H
#define STRIDEWISE_GRAPH_ATTR_VALUE_H

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensor.h"

using std::make_shared;
using std::map;
using std::pair;
using std::string;
using std::to_string;
using std::unique_ptr;
using std::vector;

namespace ge {

/// Not implemented. Operator::SetAttr and GetAttr take the values themselves.
class AttrValue;

}  // namespace ge

#endif
