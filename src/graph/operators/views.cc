// Operators whose outputs are views of their input, and so cost nothing to run.

#include <algorithm>
#include <vector>

#include "core/shape.h"
#include "graph/operators/operator.h"
#include "ops/shape/rules.h"

namespace stridewise::graph {
namespace {

void add_reshaped(NodePlanner& planner, const Dims& shape) {
  planner.add_view(0, 0, [shape](const View& x) { return x.reshape(shape); });
}

void plan_identity(NodePlanner& planner) {
  planner.add_view(0, 0, [](const View& x) { return x; });
}

void plan_reshape(NodePlanner& planner) {
  const bool allow_zero = planner.attributes().get<int64_t>("allowzero", 0) != 0;
  add_reshaped(planner, reshaped_shape(planner.input(0).shape, planner.integers(1), allow_zero));
}

void plan_flatten(NodePlanner& planner) {
  const auto axis = planner.attributes().get<int64_t>("axis", 1);
  add_reshaped(planner, flattened_shape(planner.input(0).shape, axis));
}

void plan_squeeze(NodePlanner& planner) {
  const Dims axes = planner.has_input(1) ? Dims(planner.integers(1)) : Dims();
  add_reshaped(planner, squeezed_shape(planner.input(0).shape, axes));
}

void plan_unsqueeze(NodePlanner& planner) {
  add_reshaped(planner, unsqueezed_shape(planner.input(0).shape, planner.integers(1)));
}

void plan_transpose(NodePlanner& planner) {
  const int rank = planner.input(0).rank();
  Dims order = all_axes(rank);
  std::reverse(order.begin(), order.end());
  if (const std::optional<Integers> given = planner.attributes().find<Integers>("perm")) {
    order = distinct_axes(*given, rank);
  }

  if (order.size() != rank) {
    fail("perm must name each of the ", rank, " axes, got ", order);
  }
  planner.add_view(0, 0, [order](const View& x) { return x.permute(order); });
}

void plan_expand(NodePlanner& planner) {
  const Dims shape = broadcast_shape(planner.input(0).shape, planner.integers(1));
  element_count(shape);
  planner.add_view(0, 0, [shape](const View& x) { return x.broadcast_to(shape); });
}

void plan_slice(NodePlanner& planner) {
  const Dims& shape = planner.input(0).shape;
  const Dims starts = planner.integers(1);
  const Dims ends = planner.integers(2);
  const int count = starts.size();
  const Dims axes = distinct_axes(
      planner.has_input(3) ? Dims(planner.integers(3)) : all_axes(count), shape.size());
  const Dims steps = planner.has_input(4) ? Dims(planner.integers(4)) : Dims::repeated(count, 1);
  if (ends.size() != count || axes.size() != count || steps.size() != count) {
    fail("starts, ends, axes and steps must have one length; got ", starts, ", ", ends, ", ", axes,
         " and ", steps);
  }
  if (std::count(steps.begin(), steps.end(), 0) > 0) {
    fail("steps must not be 0, got ", steps);
  }

  planner.add_view(0, 0, [=](const View& x) {
    View part = x;
    for (int entry = 0; entry < count; ++entry) {
      // Unlike Python, ONNX moves a start that lies before the axis onto it, even going backwards.
      const auto axis = static_cast<int>(axes[entry]);
      part = part.slice(axis, {std::max(starts[entry], -shape[axis]), ends[entry], steps[entry]});
    }
    return part;
  });
}

void plan_split(NodePlanner& planner) {
  const Attributes& attributes = planner.attributes();
  const Dims& shape = planner.input(0).shape;
  const int axis = normalize_axis(attributes.get<int64_t>("axis", 0), shape.size());
  const int count = planner.output_count();
  const std::vector<Slice> pieces = planner.has_input(1)
                                        ? split_by_sizes(shape[axis], planner.integers(1))
                                        : split_evenly(shape[axis], count);
  if (std::ssize(pieces) != count || attributes.get<int64_t>("num_outputs", count) != count) {
    fail("split or num_outputs must give one piece to each of the ", count, " outputs");
  }

  for (int index = 0; index < count; ++index) {
    if (planner.has_output(index)) {
      planner.add_view(
          index, 0, [axis, piece = pieces[index]](const View& x) { return x.slice(axis, piece); });
    }
  }
}

}  // namespace

std::span<const Operator> view_operators() {
  static constexpr Operator operators[] = {
      {"Expand", plan_expand, "", inputs_at(1)},
      {"Flatten", plan_flatten, "axis"},
      {"Identity", plan_identity},
      {"Reshape", plan_reshape, "allowzero", inputs_at(1)},
      {"Slice", plan_slice, "", inputs_at(1, 2, 3, 4)},
      {"Split", plan_split, "axis num_outputs", inputs_at(1)},
      {"Squeeze", plan_squeeze, "", inputs_at(1)},
      {"Transpose", plan_transpose, "perm"},
      {"Unsqueeze", plan_unsqueeze, "", inputs_at(1)},
  };
  return operators;
}

}  // namespace stridewise::graph
