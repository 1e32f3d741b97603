#include "graph/operators/composed.h"

namespace stridewise::graph {

NodeComposer::NodeComposer(NodePlanner& node_planner)
    : Composer([&node_planner] {
        return node_planner.shared<ConstantForms>([] { return std::make_shared<ConstantForms>(); });
      }),
      planner(node_planner) {}

Placeholder NodeComposer::input(int index) {
  inputs_.push_back(index);
  const Placeholder added = add_input(planner.input(index), planner.constant(index));
  first_input_slot_ = index == 0 ? added.slot : first_input_slot_;
  return added;
}

OptionalPlaceholder NodeComposer::optional_input(int index) {
  return planner.has_input(index) ? OptionalPlaceholder(input(index)) : std::nullopt;
}

void NodeComposer::set_output(int index, const Placeholder& result) {
  if (!planner.has_output(index)) {
    return;
  }
  if (result.slot == first_input_slot_ && result.dtype == planner.output_type(index)) {
    planner.add_view(index, [result](const View& x) { return View(view_in(x, result)); });
  } else {
    add_output(result,
               planner.add_output(index, result.shape, layout_like(result.shape, result.strides)));
  }
}

void NodeComposer::finish(bool draws) && {
  Step step = {.inputs = inputs_, .operations = operations(), .is_random = draws};
  step.work = static_cast<Composer&&>(*this).finish();
  planner.set_step(std::move(step));
}

}  // namespace stridewise::graph
