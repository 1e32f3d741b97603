#include "graph/passes/passes.h"

#include "graph/ir/inference.h"
#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/passes/rewriter.h"
#include "ops/precision.h"
#include "runtime/machine.h"

namespace stridewise::graph {
namespace {

// A CastLike needs only its target's type. Without the target itself, it folds if its data does.
void resolve_cast_targets(Graph& graph) {
  const auto to_cast = [](Rewriter& rewriter, const Match& match) -> Rewritten {
    Node cast = match.last();
    cast.op = Op::Cast;
    cast.inputs.resize(1);
    std::any_cast<CastAttributes&>(cast.options).to = rewriter.graph().type(cast.outputs[0]).dtype;
    return cast;
  };
  Rewriter::apply(graph, {{"cast", patterns::node({Op::CastLike}), to_cast}});
}

// They would go stale, since passes change only the options that were read from them.
void drop_attributes(Graph& graph) {
  for (Node& node : graph.nodes) {
    node.attributes = {};
  }
}

// In the order in which they help each other.
void optimize(Graph& graph) {
  bypass_copies(graph);

  // Quantised weights must still be integers when their convolution is found.
  fold_constants(graph, Op::DequantizeLinear);
  merge_repeats(graph);
  drop_attributes(graph);
  recognize_activations(graph);
  widen_float16(graph);

  // A sinking Transpose would stop halfway through one.
  recognize_normalizations(graph);
  const bool is_turned = turn_wide_maps(graph);
  sink_transposes(graph);
  if (is_turned) {
    fold_constants(graph, Op::DequantizeLinear);
  }
  propagate_qdq(graph);
  fuse_quantized(graph);
  fuse_byte_maps(graph);
  fold_constants(graph);

  // Once more, for those whose scales were quantised.
  recognize_normalizations(graph);
  unflatten(graph);
  recognize_attention(graph);
  merge_permutations(graph);
  mark_causal_axes(graph);
  distribute_over_concats(graph);
  mark_rectified_inputs(graph);

  // In the order in which a layer applies them.
  fold_channel_scales(graph);
  if (merge_branches(graph)) {
    fold_channel_scales(graph);
  }
  convolve_before_resizing(graph);
  fuse_epilogues(graph);
  fuse_gates(graph);

  // After those, so that a Pad which cannot be fused for some shapes leaves the other fusions
  // whole.
  fuse_pads(graph);

  // Whatever no layer has taken.
  fuse_formulas(graph);

  if (graph.options.precision == DType::bfloat16 && active_machine().rounds_activations()) {
    mark_rounded_values(graph);
  }
}

// A captured constant becomes the body's own, so that weights from outside are packed too.
void pass_captures_in(const Graph& graph, Node& node) {
  const std::vector<ValueId> captures(node.captures().begin(), node.captures().end());
  for (Graph& body : node.bodies) {
    const std::vector<Terminal> inner(body.inputs.end() - node.capture_count, body.inputs.end());
    body.inputs.resize(body.inputs.size() - inner.size());
    for (size_t index = 0; index < captures.size(); ++index) {
      Value& value = body.values[inner[index].value];
      value.type = graph.type(captures[index]);
      value.constant = graph.values[captures[index]].constant;
      value.weights = graph.values[captures[index]].weights;
      if (!value.constant) {
        body.inputs.push_back(inner[index]);
      }
    }
  }

  const auto first = node.inputs.end() - node.capture_count;
  const auto kept = std::remove_if(first, node.inputs.end(),
                                   [&](ValueId value) { return graph.constant(value) != nullptr; });
  node.capture_count = static_cast<int>(kept - first);
  node.inputs.erase(kept, node.inputs.end());
}

// The passes are done with the weights' elements, so from here on packing may replace them.
void let_go_of_weights(Graph& graph) {
  std::vector<int> other_readers(graph.values.size());
  for (const Terminal& output : graph.outputs) {
    ++other_readers[output.value];
  }
  for (const Node& node : graph.nodes) {
    const Operator& row = schema_of(node.op);
    for (int index = 0; index < std::ssize(node.inputs); ++index) {
      if (node.inputs[index] != no_value &&
          (row.is_dynamic() || index != row.inputs.find(Role::weights))) {
        ++other_readers[node.inputs[index]];
      }
    }
  }

  for (const Node& node : graph.nodes) {
    const ValueId id = input_of(node, Role::weights);
    if (graph.constant(id) != nullptr && other_readers[id] == 0) {
      Value& value = graph.values[id];
      if (!value.weights) {
        value.weights = WeightTensor::replaceable(*value.constant);
      }
      value.constant.reset();
    }
  }
}

void note_unmet_precision(Graph& graph) {
  const auto layer = std::ranges::find_if(
      graph.nodes, [](const Node& node) { return input_of(node, Role::weights) != no_value; });
  if (graph.options.precision == DType::bfloat16 && !active_machine().has_bfloat16_products &&
      layer != graph.nodes.end()) {
    layer->declined.push_back(
        {"bfloat16", "this processor has no instructions for it, so every layer runs in float32"});
  }
}

// Its inputs have their types.
void run_passes(Graph& graph, const ModelOptions& options) {
  graph.options = options;
  infer_types(graph);
  resolve_cast_targets(graph);
  if (options.optimize) {
    optimize(graph);
  } else {
    drop_attributes(graph);
    fold_constants(graph);
    mark_causal_axes(graph);
  }

  const Forecasts forecasts(graph);
  for (Node& node : graph.nodes) {
    pass_captures_in(graph, node);
    for (int index = 0; index < std::ssize(node.bodies); ++index) {
      with_context(describe(graph, node), [&] {
        Graph& body = node.bodies[index];
        const auto types = Inference(forecasts, node).body_inputs(index, ControlFlow::Turn::any);
        for (size_t position = 0; position < types.size(); ++position) {
          body.values[body.inputs[position].value].type = types[position];
        }
        body.is_body = true;
        run_passes(body, options);
      });
    }
  }
  drop_unused(graph);
  note_unmet_precision(graph);
  let_go_of_weights(graph);
}

}  // namespace

Graph compile(Graph graph, const ModelOptions& options) {
  check_precision(options.precision);
  check_and_sort(graph);
  for (const Terminal& input : graph.inputs) {
    graph.values[input.value].type = TensorType::of(input.port);
  }

  run_passes(graph, options);
  for (Terminal& output : graph.outputs) {
    output.port.dtype = output.has_type ? output.port.dtype : graph.type(output.value).dtype;
  }
  return graph;
}

}  // namespace stridewise::graph
