#pragma once

#include <string>
#include <string_view>

#include "core/fail.h"

namespace stridewise::formats::onnx {

/// Valid ONNX that the library cannot run. The reader gathers these, so as to list them all.
class Unsupported : public Error {
 public:
  /// The parts spell the feature, as in "operator Loop".
  template <class... Parts>
  explicit Unsupported(std::string_view first, const Parts&... rest)
      : Error(concatenate(prefix, first, rest...)) {}

  std::string feature() const { return what() + prefix.size(); }

 private:
  static constexpr std::string_view prefix = "not supported: ";
};

}  // namespace stridewise::formats::onnx
