#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "core/fail.h"

namespace stridewise::formats {

/// Returns what a system call returned, or throws "cannot <action>: <reason>" if it failed.
template <class Result>
Result check_call(Result result, std::string_view action) {
  if (result < 0) {
    fail("cannot ", action, ": ", std::generic_category().message(errno));
  }
  return result;
}

/// Owns an open file.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  ~Descriptor() {
    if (number_ >= 0) {
      ::close(number_);
    }
  }

  int number() const { return number_; }

  /// A writer must call this, since some file systems report a failed write only now.
  void close() { check_call(::close(std::exchange(number_, -1)), "write"); }

 private:
  int number_;
};

}  // namespace stridewise::formats
