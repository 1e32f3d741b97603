// What every call into the runtime begins with.

#pragma once

#include <string_view>

#include "ascend/runtime/boundary.h"
#include "ascend/runtime/lock.h"

namespace stridewise::ascend {

/// Checks that the runtime can work, and holds its lock.
class Entry {
 public:
  Entry();

 private:
  Lock lock_;
};

/// The body of one of the runtime's C functions.
aclError runtime_call(std::string_view call, FunctionRef<void()> body) noexcept;

template <class Pointer>
Pointer required(Pointer pointer, std::string_view argument) {
  if (pointer == nullptr) {
    fail(argument, " must not be null");
  }
  return pointer;
}

/// Throws unless the enumerator or number is from 0 to `last`.
void check_at_most(int64_t value, int64_t last, std::string_view argument);

}  // namespace stridewise::ascend
