#include "stridewise/runtime.h"

namespace stridewise {

std::string_view version() {
  return STRIDEWISE_VERSION;
}

}  // namespace stridewise
