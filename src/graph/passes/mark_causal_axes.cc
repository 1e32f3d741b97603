// A layer tells a causal axis by its own padding. Exporters often leave that to an earlier node,
// which cannot always be fused: a Pad of another mode, or a Concat with a stream's cached past.

#include <algorithm>

#include "core/dtype.h"
#include "graph/operators/options.h"
#include "graph/operators/pad.h"
#include "graph/operators/row.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "ops/shape/rules.h"

namespace stridewise::graph {
namespace {

Integers constant_list(const Graph& graph, ValueId value) {
  const Tensor* list = graph.constant(value);
  Integers integers;
  if (list != nullptr && list->rank() == 1 && !is_floating_point(list->dtype())) {
    for (int64_t index = 0; index < std::min<int64_t>(list->size(), 2 * max_rank); ++index) {
      integers.push_back(list->at(index).as<int64_t>());
    }
  }
  return integers;
}

// The axes that a node extends only at their start. They may count from the end.
Integers axes_given_a_past(const Graph& graph, const Node& node) {
  if (node.op == Op::Concat) {
    return {node.options_as<AxisOption>().axis};
  }

  Integers found;
  const Integers pads = constant_list(graph, node.input(PadInputs().pads));
  const Integers axes = constant_list(graph, node.input(PadInputs().axes));
  const size_t count = pads.size() / 2;
  for (size_t entry = 0; entry < count; ++entry) {
    if (pads[entry] > 0 && pads[count + entry] <= 0) {
      found.push_back(entry < axes.size() ? axes[entry] : static_cast<int64_t>(entry));
    }
  }
  return found;
}

Rewritten mark(Rewriter& rewriter, const Match& match) {
  const int rank = match.constant("w").rank();
  Dims order = all_axes(rank);
  if (match.has("transpose")) {
    order = match.node("transpose").options_as<TransposeAttributes>().order.value_or(Dims());
  }

  Node marked = match.last();
  for (const int64_t past : axes_given_a_past(rewriter.graph(), match.node("past"))) {
    for (int axis = 2; axis < order.size(); ++axis) {
      if (order[axis] == past || order[axis] - rank == past) {
        std::any_cast<ConvAttributes&>(marked.options).causal.set(axis - 2);
      }
    }
  }
  return marked;
}

bool keeps_axes(const Graph& /*graph*/, const Node& node) {
  return node.inputs.size() == 1 && node.op != Op::Transpose;
}

}  // namespace

void mark_causal_axes(Graph& graph) {
  using namespace patterns;

  // An activation may lie between them, and so may a change of layout.
  const Pattern past = node({Op::Pad, Op::Concat}).as("past").shared();
  const Pattern source = either({past, node({}, {past}).where(keeps_axes).shared()});
  const Pattern x = either({source, node({Op::Transpose}, {source}).as("transpose").shared()});
  Rewriter::apply(graph, {{"causal axes", node({Op::Conv}, {x, constant("w")}), mark}});
}

}  // namespace stridewise::graph
