#include "graph/plan/planner.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/ir/backwards.h"
#include "graph/ir/fusion.h"
#include "graph/ir/structure.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

// Arithmetic on shapes is done once per plan. Larger results would make cached plans heavy.
constexpr int64_t max_evaluated_elements = 1024;

bool any_of(const std::vector<ValueId>& values, const std::vector<bool>& flags) {
  return std::any_of(values.begin(), values.end(),
                     [&](ValueId value) { return value != no_value && flags[value]; });
}

bool is_small_and_known(const PlannedStep& step, const PlanBuilder& builder) {
  const auto is_small = [](const Location& location) {
    return element_count(location.spec.shape) <= max_evaluated_elements;
  };
  const auto is_at_hand = [&](const Location& input) {
    return input.storage == no_storage || (builder.is_known(input) && is_small(input));
  };
  return std::all_of(step.inputs.begin(), step.inputs.end(), is_at_hand) &&
         std::all_of(step.outputs.begin(), step.outputs.end(), is_small);
}

}  // namespace

TensorSpec planned_spec(const View& input) {
  return input.is_contiguous() ? TensorSpec::dense(input.dtype(), input.shape())
                               : TensorSpec::of(input);
}

Planner::Planner(const Graph& graph)
    : graph_(graph), is_read_(graph.values.size()), wants_row_major_(graph.values.size()) {
  find_values_read();
  find_row_major_values();
}

void Planner::find_values_read() {
  for (const Node& node : Backwards(graph_.nodes)) {
    const Operator& operation = *find_operator(node.type);
    const bool reads_all = any_of(node.outputs, is_read_) && !operation.reads_only_shapes;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const bool is_planned = index < 32 && (operation.planned_inputs & inputs_at(index)) != 0;
      if (node.inputs[index] != no_value && (reads_all || is_planned)) {
        is_read_[node.inputs[index]] = true;
      }
    }
  }
}

// These are the values that would otherwise be copied to make them row-major.
void Planner::find_row_major_values() {
  for (const Terminal& output : graph_.outputs) {
    wants_row_major_[output.value] = true;
  }
  for (const Node& node : Backwards(graph_.nodes)) {
    const std::string& type = node.type;
    const bool merges_axes = type == "Reshape" || type == "Flatten";
    const bool keeps_order =
        type == "Identity" || type == "Dropout" || type == "Squeeze" || type == "Unsqueeze";
    if (!node.inputs.empty() && node.inputs[0] != no_value &&
        (merges_axes || (keeps_order && any_of(node.outputs, wants_row_major_)))) {
      wants_row_major_[node.inputs[0]] = true;
    }
  }
}

void Planner::add_node(const Node& node, bool is_read, PlanBuilder& builder) const {
  const bool row_major =
      find_operator(node.type)->writes_any_layout && any_of(node.outputs, wants_row_major_);
  const size_t first_step = builder.steps().size();
  try {
    plan_node(node, row_major, shared_, builder);
    if (is_read || (builder.steps().size() == first_step + 1 &&
                    is_small_and_known(builder.steps().back(), builder))) {
      builder.evaluate(first_step);
    }
  } catch (const Error& error) {
    if (!node.fusion || node.fusion->parts.empty() || builder.steps().size() > first_step) {
      fail(describe(graph_, node), ": ", error.what());
    }

    // A part that has other readers too may have been planned for them.
    for (const Node& part : node.fusion->parts) {
      if (is_read || !builder.is_placed(part.outputs[0])) {
        add_node(part, is_read, builder);
      }
    }
  }
}

PlanBuilder Planner::visit_nodes(std::span<const View> inputs, Homes homes) const {
  PlanBuilder builder(graph_, std::move(homes));
  for (int position = 0; position < std::ssize(inputs); ++position) {
    builder.place(graph_.inputs[position].value,
                  reads_input(position)
                      ? builder.add_known(copy(inputs[position]))
                      : builder.add_input(position, planned_spec(inputs[position])));
  }
  for (const Node& node : graph_.nodes) {
    add_node(node, any_of(node.outputs, is_read_), builder);
  }
  return builder;
}

Plan Planner::plan(std::span<const View> inputs) const {
  PlanBuilder first = visit_nodes(inputs, {});
  Homes homes = find_homes(first.draft());
  return homes.empty() ? std::move(first).finish() : visit_nodes(inputs, std::move(homes)).finish();
}

}  // namespace stridewise::graph
