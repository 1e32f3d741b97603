// How much of each device's memory is taken.

#pragma once

#include <cstddef>

namespace stridewise::ascend {

size_t free_bytes(int device);

/// Takes some of a device's memory for as long as it lives.
class Charge {
 public:
  /// Throws if too little is left.
  Charge(int device, size_t bytes);
  ~Charge();
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;

 private:
  int device_;
  size_t bytes_;
};

}  // namespace stridewise::ascend
