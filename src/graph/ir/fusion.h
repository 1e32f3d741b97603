// How a pass tells a node to do its neighbours' work.
//
// Passes run before sizes are known, and some fusions hold only for some sizes, as when an Add may
// turn out to broadcast. So a fused node keeps the nodes that it stands for, and its operator may
// decline while it plans. They are then planned in its place.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/ir/schema.h"
#include "stridewise/activation.h"
#include "stridewise/padding.h"

namespace stridewise {
struct ByteMap;
}

namespace stridewise::graph {

/// The tensors that it took over are inputs of the node, at the ports that have those roles.
struct Fusion {
  std::string label;          ///< As in "Pad+Conv+Relu".
  std::vector<Node> parts{};  ///< In running order. None if the node holds for every shape.
  Activation activation{};
  bool activates_first = false;               ///< Whether the residual comes after the activation.
  std::shared_ptr<const ByteMap> byte_map{};  ///< What follows a QLinearConv.
  std::optional<PadMode> border{};            ///< If a Pad was taken over.
};

/// The names of the fusions that can be declined while planning as well as while compiling.
namespace fusion_names {
inline constexpr std::string_view activation = "activation";
inline constexpr std::string_view attention = "attention";
inline constexpr std::string_view border = "border";
inline constexpr std::string_view gate = "gate";
inline constexpr std::string_view integer_layer = "integer layer";
inline constexpr std::string_view normalization = "normalisation";
inline constexpr std::string_view product_scale = "scaled product";
inline constexpr std::string_view residual = "residual";
}  // namespace fusion_names

inline Declined broadcasting_residual(const Dims& residual, const Dims& output) {
  return {fusion_names::residual,
          concatenate("it has shape ", residual, ", and the layer's output ", output)};
}

/// What a profile calls the node's work.
inline std::string_view label_of(const Node& node) {
  return node.fusion ? node.fusion->label : schema_of(node.op).name;
}

inline Activation fused_activation(const Node& node) {
  return node.fusion ? node.fusion->activation : Activation();
}

inline std::span<const Node> parts_of(const Node& node) {
  return node.fusion ? node.fusion->parts : std::span<const Node>();
}

}  // namespace stridewise::graph
