#pragma once

#include <string>

#include "stridewise/export.h"

namespace stridewise {

/// Whose memory a view's elements lie in: the CPU's, or that of one NVIDIA GPU.
class STRIDEWISE_API Device {
 public:
  static constexpr Device cpu() { return Device(-1); }

  /// The GPU that CUDA gives this number. Throws if it is negative.
  static Device cuda(int index = 0);

  constexpr bool is_cpu() const { return index_ < 0; }
  constexpr bool is_cuda() const { return index_ >= 0; }

  /// The GPU's number, or -1 for the CPU.
  constexpr int index() const { return index_; }

  bool operator==(const Device&) const = default;

 private:
  constexpr explicit Device(int index) : index_(index) {}

  int index_;
};

/// "cpu", or as in "cuda:0".
STRIDEWISE_API std::string to_string(Device device);

}  // namespace stridewise
