// The ways in which graphs spell the activations that a convolution can apply.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/passes/rewriter.h"

namespace stridewise::graph {

struct ActivationPattern {
  /// Whether the constants go with an `x` of this type and rank, and leave its shape alone.
  bool suits(DType dtype, int rank) const;

  Activation activation;
  std::string name;
  ValueId x = no_value;
  int readers = 1;            ///< How often the pattern reads `x`.
  std::vector<Node> nodes{};  ///< In running order.
  std::vector<Tensor> constants{};
};

/// The activation that ends at `last`. Nothing else reads the values inside it.
std::optional<ActivationPattern> match_activation(const Rewriter& rewriter, const Node& last);

}  // namespace stridewise::graph
