// A node of a graph that is being edited. Editing is not implemented.

#ifndef STRIDEWISE_GRAPH_GNODE_H
#define STRIDEWISE_GRAPH_GNODE_H

namespace ge {

class GNode;

}  // namespace ge

#endif
