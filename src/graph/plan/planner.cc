#include "graph/plan/planner.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/ir/backwards.h"
#include "graph/ir/fusion.h"
#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/plan/prefetch.h"
#include "runtime/memory.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

// Arithmetic on shapes is done once per plan. Larger results would make cached plans heavy.
constexpr int64_t max_evaluated_elements = 1024;

bool is_small_and_known(const PlannedStep& step, const PlanBuilder& builder) {
  const auto is_small = [](const Location& location) {
    return element_count(location.spec.shape) <= max_evaluated_elements;
  };
  const auto is_at_hand = [&](const Location& input) {
    return builder.is_known(input) && is_small(input);
  };
  return !step.step.is_random && std::all_of(step.inputs.begin(), step.inputs.end(), is_at_hand) &&
         std::all_of(step.outputs.begin(), step.outputs.end(), is_small);
}

// For each value, whether it is a reshape that splits the channels or merges the pixels, for a
// Transpose to move. That is a view of a channels-last tensor too, and mostly a better one.
std::vector<bool> find_regrouped_values(const Graph& graph) {
  std::vector<const Dims*> orders(graph.values.size());
  std::vector<bool> is_regrouped(graph.values.size());
  for (const Node& node : Backwards(graph.nodes)) {
    if (node.op == Op::Transpose && node.options_as<TransposeAttributes>().order) {
      orders[node.inputs[0]] = &*node.options_as<TransposeAttributes>().order;
    } else if (node.op == Op::Reshape && orders[node.outputs[0]] != nullptr) {
      const Dims& order = *orders[node.outputs[0]];
      is_regrouped[node.outputs[0]] =
          order == Dims{0, 2, 1} ||
          order.size() > graph.type(node.inputs[0]).rank().value_or(max_rank);
    }
  }
  return is_regrouped;
}

// The batch size does not count.
bool leaves_sizes_open(const Graph& graph) {
  return std::ranges::any_of(graph.inputs, [&](const Terminal& input) {
    const PartialShape& shape = graph.type(input.value).shape;
    return !shape || (!shape->empty() && !is_complete(Dims(shape->begin() + 1, shape->end())));
  });
}

WeightUse weight_use_in(const Graph& graph) {
  const int64_t layers = std::ranges::count_if(
      graph.nodes, [](const Node& node) { return input_of(node, Role::weights) != no_value; });
  return leaves_sizes_open(graph) ? WeightUse::varied
         : layers > 1             ? WeightUse::in_turn
                                  : WeightUse::repeated;
}

// Where each input may bring a new shape, copies that take under 0.2% of a run are not worth
// planning twice for.
bool has_costly_joins(const Plan& draft) {
  constexpr double operations_per_byte = 4;
  double operations = 0;
  double bytes = 0;
  for (const PlannedStep& planned : draft.steps) {
    operations += planned.step.operations;
    if (planned.step.joined_axis) {
      bytes += static_cast<double>(draft.storages[planned.outputs[0].storage].bytes);
    }
  }
  return bytes * operations_per_byte > 0.002 * operations;
}

}  // namespace

TensorSpec planned_spec(const View& input) {
  return input.is_contiguous() ? TensorSpec::dense(input.dtype(), input.shape())
                               : TensorSpec::of(input);
}

Planner::Planner(const Graph& graph, std::span<const Terminal> outputs, SharedObjects& shared)
    : graph_(graph),
      outputs_(outputs),
      shared_(shared),
      staging_(cut_into_stages(graph, outputs)),
      weight_use_(weight_use_in(graph)),
      wants_row_major_(graph.values.size()) {
  find_row_major_values();
}

// These are the values that would otherwise be copied to make them row-major. Outputs that are not
// wanted count too, so that a layer keeps its algorithm and its packed weights.
void Planner::find_row_major_values() {
  for (const Terminal& output : graph_.outputs) {
    wants_row_major_[output.value] = !graph_.is_body;
  }
  const std::vector<bool> is_regrouped = find_regrouped_values(graph_);
  for (const Node& node : Backwards(graph_.nodes)) {
    const Operator& row = schema_of(node.op);
    if ((row.has(merges_axes) && !any_output(node, is_regrouped)) ||
        (row.has(keeps_order) && any_output(node, wants_row_major_))) {
      wants_row_major_[node.inputs[0]] = true;
    }
  }
}

void Planner::add_node(const Node& node, bool is_evaluated, PlanBuilder& builder) const {
  const Operator& row = schema_of(node.op);
  const NodeSetting setting = {.row_major = (row.has(writes_any_layout) || row.has(merges_axes)) &&
                                            any_output(node, wants_row_major_),
                               .weight_use = weight_use_};
  const size_t first_step = builder.steps().size();
  std::optional<Declined> declined;
  try {
    declined = plan_node(node, setting, shared_, builder);
    if (is_evaluated || (builder.steps().size() == first_step + 1 &&
                         is_small_and_known(builder.steps().back(), builder))) {
      builder.evaluate(first_step);
    }
  } catch (const Error& error) {
    // One of the parts will name the fault as the model's author would know it.
    add_parts(node, /*is_evaluated=*/false, builder);
    fail(describe(graph_, node), ": ", error.what());
  }

  for (const Declined& earlier : node.declined) {
    builder.add_declined({name_of(graph_, node), earlier});
  }
  if (declined) {
    builder.add_declined({name_of(graph_, node), *declined});
    add_parts(node, is_evaluated, builder);
  }
}

void Planner::add_parts(const Node& node, bool is_evaluated, PlanBuilder& builder) const {
  // A part that has other readers too may have been planned for them.
  for (const Node& part : parts_of(node)) {
    if (is_evaluated || !builder.is_placed(part.outputs[0])) {
      add_node(part, is_evaluated, builder);
    }
  }
}

void Planner::add_nodes(std::span<const Node* const> nodes, PlanBuilder& builder) const {
  const auto add = [&](const Node* node) {
    add_node(*node, any_output(*node, staging_.is_evaluated), builder);
  };
  std::vector<PlanBuilder::Mark> marks;
  marks.reserve(nodes.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    prefetch_nodes(graph_, nodes.subspan(index));
    marks.push_back(builder.mark());
    add(nodes[index]);
  }

  // Slots change nothing before the first node that writes in one.
  ConcatSlots slots = find_concat_slots(builder.draft());
  if (!slots.empty() && (weight_use_ != WeightUse::varied || has_costly_joins(builder.draft()))) {
    const std::vector<Storage>& storages = builder.draft().storages;
    const auto has_slot = [&](const Storage& storage) { return slots.contains(storage.value); };
    const size_t first = std::ranges::find_if(storages, has_slot) - storages.begin();
    const auto mark = std::ranges::upper_bound(marks, first, {}, &PlanBuilder::Mark::storages) - 1;
    builder.rewind(*mark, std::move(slots));
    std::ranges::for_each(nodes.subspan(mark - marks.begin()), add);
  }
}

Plan Planner::plan(const Stage& stage, std::span<const View> inputs, StepQueue* queue) const {
  const TightBuffers tight;
  PlanBuilder builder(graph_, queue);
  builder.reserve(stage.nodes.size());
  for (int position = 0; position < std::ssize(inputs); ++position) {
    const auto [value, is_read] = stage.inputs[position];
    builder.place(value, is_read ? builder.add_known(copy(inputs[position]))
                                 : builder.add_input(position, planned_spec(inputs[position])));
  }
  add_nodes(stage.nodes, builder);

  const bool is_last = &stage == &stages().back();
  for (size_t position = 0; position < stage.outputs.size(); ++position) {
    const ValueId value = stage.outputs[position];
    builder.add_output(value, is_last ? outputs_[position].port.name : graph_.values[value].name,
                       /*may_be_channels_last=*/!is_last || graph_.is_body);
  }

  Plan plan = std::move(builder).finish();
  plan.stage = &stage;
  return plan;
}

Plan Planner::plan_again(const Stage& stage, std::span<const View> inputs) const {
  // Waking a thread costs as much as a few nodes.
  constexpr size_t least_nodes = 16;
  if (stage.nodes.size() < least_nodes) {
    return plan(stage, inputs);
  }
  try {
    Plan made;
    StepQueue queue;
    queue.serve([&] { made = plan(stage, inputs, &queue); });
    return made;
  } catch (const Error&) {
    // A queued step's fault has lost its node. In order, the first fault gets its usual message.
    return plan(stage, inputs);
  }
}

}  // namespace stridewise::graph
