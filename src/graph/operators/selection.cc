// Operators that pick elements by their values, so that only a run can tell how many there are.

#include "graph/operators/dynamic_call.h"
#include "graph/operators/row.h"
#include "ops/select/nonzero.h"
#include "ops/select/suppression.h"

namespace stridewise::graph {
namespace {

std::vector<View> run_nonzero(DynamicCall& call) {
  return {find_nonzero(call.input(0))};
}

PartialShape nonzero_shape(const Inference& node, int /*output*/) {
  return Dims{node.input(0).rank().value_or(unknown_size), unknown_size};
}

std::any read_suppression(AttributeReader& attributes) {
  const auto format = attributes.get<int64_t>("center_point_box", 0);
  if (format != 0 && format != 1) {
    fail("center_point_box must be 0 or 1, got ", format);
  }
  return SuppressionOptions{.format =
                                format == 1 ? BoxFormat::center_and_size : BoxFormat::corners};
}

// Exporters write an empty tensor for a setting that they leave out.
template <class T>
std::optional<T> setting_of(const DynamicCall& call, int index) {
  if (!call.has_input(index) || call.input(index).size() == 0) {
    return std::nullopt;
  }

  const std::string_view name = schema_of(call.node().op).inputs.find(index)->name;
  if (call.input(index).size() != 1) {
    fail(name, " must be one number, got shape ", call.input(index).shape());
  }
  return with_context(name, [&] { return call.input(index).reshape({}).at({}).as<T>(); });
}

std::vector<View> run_suppression(DynamicCall& call) {
  auto options = call.node().options_as<SuppressionOptions>();
  options.most_per_class = setting_of<int64_t>(call, 2).value_or(0);
  options.iou_threshold = setting_of<float>(call, 3).value_or(0);
  options.score_threshold = setting_of<float>(call, 4);
  return {suppress_boxes(call.input(0), call.input(1), options)};
}

PartialShape suppression_shape(const Inference& /*node*/, int /*output*/) {
  return Dims{unknown_size, 3};
}

constexpr Operator selection_rows[] = {
    {Op::NonMaxSuppression,
     "NonMaxSuppression",
     {"boxes", "scores", optional("max_output_boxes_per_class"), optional("iou_threshold"),
      optional("score_threshold")},
     {.read = read_suppression, .run = run_suppression},
     suppression_shape,
     always<DType::int64>},
    {Op::NonZero, "NonZero", {"x"}, {.run = run_nonzero}, nonzero_shape, always<DType::int64>},
};

}  // namespace

std::span<const Operator> selection_operators() {
  return selection_rows;
}

}  // namespace stridewise::graph
