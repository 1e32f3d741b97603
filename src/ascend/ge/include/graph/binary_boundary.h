// What lets one library serve clients of either string ABI. Clients never name any of this.
//
// No std::string crosses the boundary: every function that takes or gives one is inline.

#ifndef STRIDEWISE_GRAPH_BINARY_BOUNDARY_H
#define STRIDEWISE_GRAPH_BINARY_BOUNDARY_H

#include <string>

#define STRIDEWISE_GE_API __attribute__((visibility("default")))

namespace stridewise {
namespace graph_mode {

struct Access;
struct GraphState;
struct Node;
struct SessionState;
struct TensorState;

/// A parameter that is given as a C string or as a std::string. Null reads as empty.
struct STRIDEWISE_GE_API Text {
  Text(const char* text) : characters(text != nullptr ? text : "") {}
  Text(const std::string& text) : characters(text.c_str()) {}

  const char* characters;
};

}  // namespace graph_mode
}  // namespace stridewise

#endif
