// Networks such as ConvNeXt move the channels last, multiply by a matrix, and move them back. That
// Transpose costs nothing, but it would hide the scale and the residual after it from the product.

#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace stridewise::graph {
namespace {

// Whether `order` is 0, last, 1, 2, ...
bool makes_columns_channels(const Integers& order) {
  const int64_t rank = std::ssize(order);
  bool matches = rank >= 3 && rank <= max_rank && order[0] == 0 && order[1] == rank - 1;
  for (int64_t axis = 2; matches && axis < rank; ++axis) {
    matches = order[axis] == axis - 1;
  }
  return matches;
}

std::optional<Node> fuse_transpose(Rewriter& rewriter, const Node& transpose) {
  if (transpose.type != "Transpose" || transpose.inputs.size() != 1) {
    return std::nullopt;
  }

  const Node* product = rewriter.layer_before(transpose.inputs[0]);
  const auto order = transpose.attributes.get<Integers>("perm", {});
  if (product == nullptr || product->type != "MatMul" || !makes_columns_channels(order) ||
      fusion_of(*product).transposed_rank != 0) {
    return std::nullopt;
  }

  Fusion fusion = fusion_of(*product);
  fusion.types = types_of(*product) + "+Transpose";
  fusion.transposed_rank = static_cast<int>(order.size());

  Node fused = *product;
  fused.outputs = transpose.outputs;
  fused.fusion = std::make_shared<const Fusion>(std::move(fusion));
  return fused;
}

}  // namespace

void fuse_transposes(Graph& graph) {
  Rewriter::apply(graph, fuse_transpose);
}

}  // namespace stridewise::graph
