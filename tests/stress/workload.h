// A mix of calls on shared layers and a shared network, whose results are known in advance.

#pragma once

#include <cstdint>

#include "graph/run/program.h"
#include "stridewise/stridewise.h"

namespace stridewise::testing {

/// 3x3 weights that are 1 on average over each pair of channels, but that Winograd accepts.
Tensor learned_looking_ones(int64_t filters, int64_t inputs);

class Workload {
 public:
  static constexpr int kinds = 8;

  Workload();

  /// Makes one kind of call on images of this width, and returns whether the result is right.
  bool call(int kind, int64_t width) const;

 private:
  Tensor w_;
  Conv dense_;
  Conv depthwise_;
  Conv quantized_;
  ConvTranspose transposed_;
  graph::Program network_;
};

}  // namespace stridewise::testing
