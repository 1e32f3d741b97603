#pragma once

#include <stdexcept>

#include "stridewise/export.h"

namespace stridewise {

/// The library's one exception. Its message names the operation, the argument, what was expected
/// and what came. A call that throws it has not touched its output.
class STRIDEWISE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace stridewise
