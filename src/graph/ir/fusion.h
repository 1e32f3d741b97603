// How a pass tells a layer, which is a convolution or a matrix product, to do its neighbours' work.
//
// Passes run before shapes are known, so they can only propose. A fused node keeps the nodes that
// it stands for, and whenever it cannot be planned, as when its residual turns out to broadcast,
// those are planned instead. They also report any real fault in the terms of the model as written.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "stridewise/activation.h"

namespace stridewise::graph {

struct Fusion {
  /// Where a fused node has the inputs that it took over. They follow those of any layer.
  enum Input : int { residual = 9, pads, pad_value, pad_axes, input_count };

  std::string types;        ///< As in "Pad+Conv+Relu".
  std::vector<Node> parts;  ///< In running order. None if the node holds for every shape.
  Activation activation;
  std::optional<Attributes> pad_attributes;  ///< If a Pad was taken over.

  /// If a product took over a Transpose that makes its columns the channels, the rank of that.
  int transposed_rank = 0;
};

inline bool is_product(const Node& node) {
  return node.type == "MatMul" || node.type == "Gemm";
}

/// The most inputs that a layer has before it is fused.
inline int own_inputs(const Node& layer) {
  if (layer.type == "MatMul") {
    return 2;
  }
  return layer.type == "QLinearConv" ? 9 : layer.type == "ConvInteger" ? 5 : 3;
}

/// What a layer has taken over so far.
inline Fusion fusion_of(const Node& layer) {
  return layer.fusion ? *layer.fusion : Fusion();
}

/// What a profile calls the node's work.
inline const std::string& types_of(const Node& node) {
  return node.fusion ? node.fusion->types : node.type;
}

}  // namespace stridewise::graph
