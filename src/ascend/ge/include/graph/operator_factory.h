// Makes operators by the name of their type.

#ifndef STRIDEWISE_GRAPH_OPERATOR_FACTORY_H
#define STRIDEWISE_GRAPH_OPERATOR_FACTORY_H

#include <string>
#include <vector>

#include "operator.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace ge {

/// Knows every type that REG_OP has declared, in the library or in the client.
class STRIDEWISE_GE_API OperatorFactory {
  using Text = stridewise::graph_mode::Text;

 public:
  /// A node with the type's ports and default attributes. It is empty if the type is unknown.
  static Operator CreateOperator(Text name, Text type);

  static bool IsExistOp(Text type);

  static graphStatus GetOpsTypeList(std::vector<AscendString>& types);
  static graphStatus GetOpsTypeList(std::vector<std::string>& types) {
    std::vector<AscendString> portable;
    const graphStatus status = GetOpsTypeList(portable);
    types = stridewise::graph_mode::as_standard(portable);
    return status;
  }
};

}  // namespace ge
// NOLINTEND(readability-identifier-naming)

namespace stridewise {
namespace graph_mode {

/// Has the factory make copies of `prototype`, unless it knows that type already.
struct STRIDEWISE_GE_API Registration {
  explicit Registration(const ge::Operator& prototype);
};

}  // namespace graph_mode
}  // namespace stridewise

#endif
