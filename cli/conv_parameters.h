// The options of a convolution, as `conv` and `explain conv` both take them.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "command.h"
#include "stridewise/conv.h"

namespace stridewise::cli {

class ConvParameters {
 public:
  /// Appends parameters that write to this object.
  void declare(std::vector<Parameter>& parameters);

  int64_t groups() const { return options_.groups; }

  /// What a list of pads means depends on the input's rank.
  ConvOptions options_for(const Dims& input_shape) const;

 private:
  void read_pads(const std::string& text);

  std::vector<int64_t> pads_ = {0};
  ConvOptions options_;
};

}  // namespace stridewise::cli
