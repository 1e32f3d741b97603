// Operators whose outputs are views of their input, and so cost nothing to run.

#include <algorithm>
#include <vector>

#include "core/shape.h"
#include "graph/operators/options.h"
#include "graph/operators/row.h"
#include "ops/shape/rules.h"
#include "ops/stand_in.h"

namespace stridewise::graph {
namespace {

void add_reshaped(NodePlanner& planner, const Dims& shape) {
  planner.add_view(0, [shape](const View& x) { return x.reshape(shape); });
}

void plan_identity(NodePlanner& planner) {
  planner.pass_through();
}

struct ReshapeAttributes {
  bool allows_zero;
};

ReshapeAttributes read_reshape(AttributeReader& attributes) {
  return {attributes.flag("allowzero")};
}

void plan_reshape(NodePlanner& planner, ReshapeAttributes options) {
  add_reshaped(planner,
               reshaped_shape(planner.input(0).shape, planner.integers(1), options.allows_zero));
}

PartialShape reshape_shape(const Inference& node, int /*output*/) {
  PartialShape shape = listed_shape(node, 1);
  if (shape && !node.options<ReshapeAttributes>().allows_zero) {
    std::ranges::replace(*shape, 0, unknown_size);
  }
  return shape;
}

void plan_flatten(NodePlanner& planner, AxisOption option) {
  add_reshaped(planner, flattened_shape(planner.input(0).shape, option.axis));
}

PartialShape flatten_shape(const Inference& node, int /*output*/) {
  const PartialShape x = node.input(0).shape;
  return is_complete(x) ? flattened_shape(*x, node.options<AxisOption>().axis) : unknown_sizes(2);
}

void plan_squeeze(NodePlanner& planner) {
  const Dims axes = planner.has_input(1) ? Dims(planner.integers(1)) : Dims();
  add_reshaped(planner, squeezed_shape(planner.input(0).shape, axes));
}

PartialShape squeeze_shape(const Inference& node, Dims x) {
  const std::optional<Dims> axes = node.has_input(1) ? node.integers(1) : Dims();
  if (!axes || (axes->empty() && !is_complete(x))) {
    return std::nullopt;
  }
  for (const int64_t axis : distinct_axes(*axes, x.size())) {
    x[axis] = 1;
  }
  return squeezed_shape(x, *axes);
}

void plan_unsqueeze(NodePlanner& planner) {
  add_reshaped(planner, unsqueezed_shape(planner.input(0).shape, planner.integers(1)));
}

PartialShape unsqueeze_shape(const Inference& node, Dims x) {
  const std::optional<Dims> axes = node.integers(1);
  return axes ? PartialShape(unsqueezed_shape(x, *axes)) : std::nullopt;
}

TransposeAttributes read_transpose(AttributeReader& attributes) {
  const std::optional<Integers> given = attributes.find<Integers>("perm");
  return {given ? std::optional(distinct_axes(*given, std::ssize(*given))) : std::nullopt};
}

Dims order_for(const TransposeAttributes& options, int rank) {
  Dims reversed = all_axes(rank);
  std::reverse(reversed.begin(), reversed.end());
  const Dims order = options.order.value_or(reversed);
  if (order.size() != rank) {
    fail("perm must name each of the ", rank, " axes, got ", order);
  }
  return order;
}

void plan_transpose(NodePlanner& planner, const TransposeAttributes& options) {
  const Dims order = order_for(options, planner.input(0).rank());
  planner.add_view(0, [order](const View& x) { return x.permute(order); });
}

PartialShape transpose_shape(const Inference& node, int /*output*/) {
  const auto& options = node.options<TransposeAttributes>();
  const PartialShape x = node.input(0).shape;
  if (!x) {
    return options.order ? PartialShape(unknown_sizes(options.order->size())) : std::nullopt;
  }
  return permuted(*x, order_for(options, x->size()));
}

void plan_expand(NodePlanner& planner) {
  const Dims shape = broadcast_shape(planner.input(0).shape, planner.integers(1));
  element_count(shape);
  planner.add_view(0, [shape](const View& x) { return x.broadcast_to(shape); });
}

PartialShape expand_shape(const Inference& node, Dims x) {
  const PartialShape listed = listed_shape(node, 1);
  return listed ? PartialShape(broadcast_partial(x, *listed)) : std::nullopt;
}

// A Slice's inputs, once they are checked.
class Slicing {
 public:
  Slicing(int rank, const Dims& starts, const Dims& ends, const std::optional<Dims>& axes,
          const std::optional<Dims>& steps)
      : starts_(starts),
        ends_(ends),
        axes_(distinct_axes(axes.value_or(all_axes(starts.size())), rank)),
        steps_(steps.value_or(Dims::repeated(starts.size(), 1))) {
    const int count = starts.size();
    if (ends.size() != count || axes_.size() != count || steps_.size() != count) {
      fail("starts, ends, axes and steps must have one length; got ", starts, ", ", ends, ", ",
           axes_, " and ", steps_);
    }
    if (std::count(steps_.begin(), steps_.end(), 0) > 0) {
      fail("steps must not be 0, got ", steps_);
    }
  }

  View operator()(View x) const {
    for (int entry = 0; entry < axes_.size(); ++entry) {
      // Unlike Python, ONNX moves a start that lies before the axis onto it, even going backwards.
      const auto axis = static_cast<int>(axes_[entry]);
      x = x.slice(axis, {std::max(starts_[entry], -x.shape()[axis]), ends_[entry], steps_[entry]});
    }
    return x;
  }

 private:
  Dims starts_;
  Dims ends_;
  Dims axes_;
  Dims steps_;
};

void plan_slice(NodePlanner& planner) {
  const auto list = [&](int index) {
    return planner.has_input(index) ? std::optional<Dims>(planner.integers(index)) : std::nullopt;
  };
  planner.add_view(0, Slicing(planner.input(0).rank(), *list(1), *list(2), list(3), list(4)));
}

PartialShape slice_shape(const Inference& node, Dims x) {
  const auto list = [&](int index) {
    return node.has_input(index) ? node.integers(index) : std::nullopt;
  };
  const auto is_known = [&](int index) { return !node.has_input(index) || list(index); };
  if (!is_known(1) || !is_known(2) || !is_known(3) || !is_known(4)) {
    for (const int64_t axis : list(3).value_or(all_axes(x.size()))) {
      x[normalize_axis(axis, x.size())] = unknown_size;
    }
    return x;
  }

  // Any size will do for one that is unknown, since the result's stays so.
  Dims sizes = x;
  std::ranges::replace(sizes, unknown_size, 1);
  const Slicing slicing(x.size(), *list(1), *list(2), list(3), list(4));
  const Dims sliced = slicing(stand_in(TensorSpec::dense(DType::uint8, sizes))).shape();
  std::ranges::transform(x, sliced, x.begin(), [](int64_t size, int64_t part) {
    return size == unknown_size ? size : part;
  });
  return x;
}

struct SplitAttributes {
  int64_t axis;
  std::optional<int64_t> count;
};

SplitAttributes read_split(AttributeReader& attributes) {
  return {attributes.get<int64_t>("axis", 0), attributes.find<int64_t>("num_outputs")};
}

void plan_split(NodePlanner& planner, const SplitAttributes& options) {
  const Dims& shape = planner.input(0).shape;
  const int axis = normalize_axis(options.axis, shape.size());
  const int count = planner.output_count();
  const std::vector<Slice> pieces = planner.has_input(1)
                                        ? split_by_sizes(shape[axis], planner.integers(1))
                                        : split_evenly(shape[axis], count);
  if (std::ssize(pieces) != count || options.count.value_or(count) != count) {
    fail("split or num_outputs must give one piece to each of the ", count, " outputs");
  }

  for (int index = 0; index < count; ++index) {
    if (planner.has_output(index)) {
      planner.add_view(
          index, [axis, piece = pieces[index]](const View& x) { return x.slice(axis, piece); });
    }
  }
}

PartialShape split_shape(const Inference& node, Dims x) {
  x[normalize_axis(node.options<SplitAttributes>().axis, x.size())] = unknown_size;
  return x;
}

constexpr Operator view_rows[] = {
    {Op::Expand,
     "Expand",
     {"x", shaping("shape")},
     planned<plan_expand>(),
     from_first<expand_shape>,
     type_of_first,
     selects},
    {Op::Flatten,
     "Flatten",
     {"x"},
     planned<plan_flatten, read_axis<1>>(),
     flatten_shape,
     type_of_first,
     merges_axes | selects},
    {Op::Identity,
     "Identity",
     {"x"},
     planned<plan_identity>(),
     shape_of_first,
     type_of_first,
     keeps_order | selects},
    {Op::Reshape,
     "Reshape",
     {"x", shaping("shape")},
     planned<plan_reshape, read_reshape>(),
     reshape_shape,
     type_of_first,
     merges_axes | selects},
    {Op::Slice,
     "Slice",
     {"x", shaping("starts"), shaping("ends"), shaping("axes").optional(),
      shaping("steps").optional()},
     planned<plan_slice>(),
     from_first<slice_shape>,
     type_of_first,
     selects},
    {.op = Op::Split,
     .name = "Split",
     .inputs = {"x", shaping("split").optional()},
     .implementation = planned<plan_split, read_split>(),
     .shape = from_first<split_shape>,
     .traits = selects,
     .most_outputs = Operator::any_number},
    {Op::Squeeze,
     "Squeeze",
     {"x", shaping("axes").optional()},
     planned<plan_squeeze>(),
     from_first<squeeze_shape>,
     type_of_first,
     keeps_order | selects},
    {Op::Transpose,
     "Transpose",
     {"x"},
     planned<plan_transpose, read_transpose>(),
     transpose_shape,
     type_of_first,
     selects},
    {Op::Unsqueeze,
     "Unsqueeze",
     {"x", shaping("axes")},
     planned<plan_unsqueeze>(),
     from_first<unsqueeze_shape>,
     type_of_first,
     keeps_order | selects},
};

}  // namespace

std::span<const Operator> view_operators() {
  return view_rows;
}

}  // namespace stridewise::graph
