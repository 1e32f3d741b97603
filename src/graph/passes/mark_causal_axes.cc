// A layer tells a causal axis by its own padding. Exporters often leave that to an earlier node,
// which cannot always be fused: a Pad of another mode, or a Concat with a stream's cached past.

#include <algorithm>

#include "core/dtype.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace stridewise::graph {
namespace {

Integers constant_list(const Rewriter& rewriter, ValueId value) {
  const Tensor* list = rewriter.constant(value);
  Integers integers;
  if (list != nullptr && list->rank() == 1 && !is_floating_point(list->dtype())) {
    for (int64_t index = 0; index < std::min<int64_t>(list->size(), 2 * max_rank); ++index) {
      integers.push_back(list->at(index).as<int64_t>());
    }
  }
  return integers;
}

// The axes that a node extends only at their start. They may count from the end.
Integers axes_given_a_past(const Rewriter& rewriter, const Node& node) {
  if (node.type == "Concat") {
    return {node.attributes.get<int64_t>("axis", 0)};
  }

  Integers found;
  const Integers pads = constant_list(rewriter, node.type == "Pad" ? input_of(node, 1) : no_value);
  const Integers axes = constant_list(rewriter, input_of(node, 3));
  const size_t count = pads.size() / 2;
  for (size_t entry = 0; entry < count; ++entry) {
    if (pads[entry] > 0 && pads[count + entry] <= 0) {
      found.push_back(entry < axes.size() ? axes[entry] : static_cast<int64_t>(entry));
    }
  }
  return found;
}

std::optional<Node> mark(Rewriter& rewriter, const Node& conv) {
  const Tensor* w = conv.type == "Conv" ? rewriter.constant(input_of(conv, 1)) : nullptr;
  const Node* source = rewriter.producer(input_of(conv, 0));

  // An activation may lie between them.
  if (source != nullptr && source->inputs.size() == 1) {
    source = rewriter.producer(source->inputs[0]);
  }
  if (w == nullptr || source == nullptr) {
    return std::nullopt;
  }

  Node marked = conv;
  for (const int64_t axis : axes_given_a_past(rewriter, *source)) {
    const int64_t number = axis < 0 ? axis + w->rank() : axis;
    if (number >= 2 && number < w->rank()) {
      marked.causal_axes.set(number - 2);
    }
  }
  return marked;
}

}  // namespace

void mark_causal_axes(Graph& graph) {
  Rewriter::apply(graph, mark);
}

}  // namespace stridewise::graph
