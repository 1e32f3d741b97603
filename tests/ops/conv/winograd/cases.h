// Runs a convolution under each Winograd scheme, which the cost model's choice would hide.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/conv/layer.h"
#include "ops/conv/winograd/axis.h"

namespace stridewise::testing {

class EveryScheme {
 public:
  /// The weights must raise no objection.
  EveryScheme(const View& x, const View& w, const std::optional<View>& bias,
              const ConvOptions& options);

  std::vector<WinogradScheme> schemes() const;

  /// The output is laid out like `x`, and is overwritten by the next call. Scratch starts dirty.
  const Tensor& run(const WinogradScheme& scheme, int threads = 2);

  // Of the last run.
  const std::string& name() const { return name_; }
  double refused_share() const { return refused_share_; }

 private:
  View x_;
  ConvLayer layer_;
  Tensor out_;
  ConvProblem problem_;
  std::string name_;
  double refused_share_ = 0;
};

}  // namespace stridewise::testing
