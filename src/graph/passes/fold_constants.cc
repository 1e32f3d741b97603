// A few bytes of a model can describe a huge tensor. So a broadcast stays a view, and a node that
// would write far more than it reads is left to run in the arena, unless it makes weights: those
// must be constant to be packed.

#include <algorithm>

#include "core/fail.h"
#include "graph/ir/backwards.h"
#include "graph/ir/inference.h"
#include "graph/ir/structure.h"
#include "graph/passes/passes.h"
#include "graph/plan/node.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

constexpr double always_folded_bytes = 16 << 20;

// How much more memory the constants may take after folding than before.
constexpr int64_t max_added_bytes = int64_t{1} << 30;

// A load cannot be interrupted, so longer work is left to runs, which can.
constexpr double max_operations = 1e10;

// Enough to read 4-bit codes and widen them to float32.
constexpr double max_growth = 16;

// For each value, whether it is weights or is on its way to becoming them.
std::vector<bool> find_weights(const Graph& graph) {
  std::vector<bool> is_weight(graph.values.size());
  for (const Node& node : Backwards(graph.nodes)) {
    const ValueId weights = input_of(node, Role::weights);
    const bool makes_weights = node.outputs[0] != no_value && is_weight[node.outputs[0]];
    const ValueId source = weights != no_value ? weights : makes_weights ? node.input(0) : no_value;
    if (source != no_value) {
      is_weight[source] = true;
    }
  }
  return is_weight;
}

class Folder {
 public:
  explicit Folder(Graph& graph)
      : graph_(graph), readers_(count_readers(graph)), is_weight_(find_weights(graph)) {}

  bool fold(const Node& node) {
    const auto is_constant = [&](ValueId input) {
      return input == no_value || graph_.values[input].constant;
    };
    if (schema_of(node.op).is_dynamic() || !std::ranges::all_of(node.inputs, is_constant)) {
      return false;
    }

    SharedObjects shared;
    PlanBuilder builder(graph_);
    plan_node(node, {.row_major = true}, shared, builder);
    if (!is_worthwhile(node, builder)) {
      return false;
    }
    builder.evaluate(0);

    for (const ValueId output : node.outputs) {
      if (output != no_value) {
        set_result(node, output, builder.data_at(builder.location_of(output)));
        spare_bytes_ -= stored_bytes(output);
      }
    }
    release_inputs(node);
    return true;
  }

 private:
  // A part or a transpose is copied, which frees the whole and suits whoever reads it.
  static Tensor tidied(const Tensor& data) {
    const int64_t bytes = byte_count(data.shape(), data.dtype());
    const int64_t stored = std::ssize(data.storage());
    return bytes > stored || (bytes == stored && data.is_contiguous()) ? data : copy(data);
  }

  // A reshape or a transpose of weights is the same weights in another order, and replaces them.
  void set_result(const Node& node, ValueId output, const Tensor& data) {
    Value& result = graph_.values[output];
    result.constant = tidied(data);

    const Value* source = node.input(0) != no_value ? &graph_.values[node.input(0)] : nullptr;
    if (source == nullptr || !source->weights || source->constant->dtype() != data.dtype() ||
        source->constant->storage().data() != data.storage().data()) {
      return;
    }
    const WeightTensor view = source->weights->viewed_as(
        source->weights->layout().as_strided(data.shape(), data.strides(), data.offset()));
    result.weights =
        result.constant->storage().data() == data.storage().data()
            ? view
            : view.derive(*result.constant, [](const View& derived, const MutableView& weights) {
                copy_into(weights, derived);
              });
  }

  int64_t stored_bytes(ValueId value) const {
    return value == no_value ? 0 : std::ssize(graph_.values[value].constant->storage());
  }

  bool is_worthwhile(const Node& node, const PlanBuilder& builder) const {
    double stored = 0;
    for (const ValueId input : node.inputs) {
      stored += stored_bytes(input);
    }

    double touched = 0;
    for (const PlannedStep& step : builder.steps()) {
      if (step.step.is_random || step.step.operations > max_operations) {
        return false;
      }
      touched += step.step.work.scratch_bytes;
      for (const auto* operands : {&step.inputs, &step.outputs}) {
        for (const Location& operand : *operands) {
          touched += byte_count(operand.spec.shape, operand.spec.dtype);
        }
      }
    }

    const bool makes_weights = node.outputs[0] != no_value && is_weight_[node.outputs[0]];
    return touched <= stored + spare_bytes_ && spare_bytes_ > 0 &&
           (makes_weights || touched <= std::max(max_growth * stored, always_folded_bytes));
  }

  // At once, so that a chain of steps over large weights holds only two of them at a time.
  void release_inputs(const Node& node) {
    for (const ValueId input : node.inputs) {
      if (input != no_value && --readers_[input] == 0) {
        spare_bytes_ += stored_bytes(input);
        graph_.values[input].drop_constant();
      }
    }
  }

  Graph& graph_;
  std::vector<int> readers_;
  std::vector<bool> is_weight_;
  int64_t spare_bytes_ = max_added_bytes;
};

}  // namespace

void fold_constants(Graph& graph, std::optional<Op> spared) {
  Folder folder(graph);
  const auto is_folded = [&](const Node& node) {
    try {
      // A fused node was left by an earlier folding, and only the planner can fall back on its
      // parts.
      return node.op != spared && !node.fusion && folder.fold(node);
    } catch (const Error& error) {
      if (!graph.is_body) {
        fail(describe(graph, node), ": ", error.what());
      }
      return false;
    }
  };

  std::vector<Node> kept;
  for (Node& node : graph.nodes) {
    if (!is_folded(node)) {
      kept.push_back(std::move(node));
    }
  }
  graph.nodes = std::move(kept);
  drop_unused(graph);
  infer_types(graph);
}

}  // namespace stridewise::graph
