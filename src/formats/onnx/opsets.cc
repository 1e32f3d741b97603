// Shapes are unknown while a file is read, so a rule that needs one computes it with Shape nodes.
// Planning folds those away.

#include "formats/onnx/opsets.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/unsupported.h"

namespace stridewise::formats::onnx {
namespace {

using graph::Floats;
using graph::Integers;
using graph::ValueId;

template <class T>
void move_list_to_input(const Rewrite& old, const std::string& attribute, size_t index) {
  if (const std::optional<T> value = old.take<T>(attribute)) {
    old.set_input(index, old.constant(*value));
  }
}

/// Marks a CastLike between floating-point types.
constexpr const char* between_floats = "between_floats";

/// An attribute is always float32, but an input must have the type of the data.
void move_number_to_input(const Rewrite& old, const std::string& attribute, size_t index) {
  if (const std::optional<float> value = old.take<float>(attribute)) {
    old.set_input(index, old.compute("CastLike", {old.constant(*value), old.input(0)},
                                     {{between_floats, 1}}));
  }
}

/// Runs the node on its input as a matrix, whose rows are the axes before `axis`.
void run_flattened(const Rewrite& old, int64_t axis) {
  old.pass_output(0, "Reshape", old.compute("Shape", {old.input(0)}), {{"allowzero", 1}});
  old.set_input(0, old.compute("Flatten", {old.input(0)}, {{"axis", axis}}));
}

ValueId as_list(const Rewrite& old, ValueId value) {
  return old.compute("Reshape", {value, old.constant(Integers{-1})});
}

/// Gives input 1 trailing axes of size 1, until its first axis lines up with `axis` of input 0.
void align_second_input(const Rewrite& old, int64_t axis) {
  const ValueId covered = old.compute("Shape", {old.input(0)}, {{"start", axis}});
  const ValueId rank = old.compute("Shape", {covered});
  const ValueId sizes = old.compute("Shape", {old.input(1)});
  const ValueId ones = old.constant(Integers(max_rank, 1));
  const ValueId padded = old.compute("Concat", {sizes, ones}, {{"axis", 0}});
  const ValueId shape = old.compute("Slice", {padded, old.constant(Integers{0}), rank});
  old.set_input(1, old.compute("Reshape", {old.input(1), shape}, {{"allowzero", 1}}));
}

void axes_attribute(const Rewrite& old) {
  // An empty list meant the same as none.
  if (const auto axes = old.take<Integers>("axes"); axes && !axes->empty()) {
    old.set_input(1, old.constant(*axes));
  }
}

// The engine has operators for its passes and other front ends, which ONNX lacks.
void not_in_onnx(const Rewrite& old) {
  throw Unsupported("operator ", old.node().type);
}

// The engine would take a fifth input as a bias.
void conv_integer(const Rewrite& old) {
  if (old.node().inputs.size() > 4) {
    fail("it takes at most 4 inputs, got ", old.node().inputs.size());
  }
}

// Models always run as for inference.
void drop_is_test(const Rewrite& old) {
  old.take<int64_t>("is_test");
}

void drop_ratio(const Rewrite& old) {
  old.take<float>("ratio");
}

// It only allowed what is now always done.
void drop_broadcast(const Rewrite& old) {
  old.take<int64_t>("broadcast");
}

void batch_normalization(const Rewrite& old) {
  // Asking for the statistics was what switched training on.
  for (size_t index = 1; index < old.node().outputs.size(); ++index) {
    if (old.has_output(index)) {
      throw Unsupported("training mode of BatchNormalization before opset 14");
    }
  }
  old.node().outputs.resize(1, graph::no_value);

  // Parameters for each element of an image, where later there is one for each channel.
  if (old.take<int64_t>("spatial") == 0) {
    run_flattened(old, 1);
    for (size_t index = 1; index <= 4; ++index) {
      old.set_input(index, as_list(old, old.input(index)));
    }
  }
}

void broadcast_from_axis(const Rewrite& old) {
  const bool broadcasts = old.take<int64_t>("broadcast").value_or(0) != 0;
  if (const auto axis = old.take<int64_t>("axis"); axis && broadcasts) {
    align_second_input(old, *axis);
  }
}

void clip(const Rewrite& old) {
  move_number_to_input(old, "min", 1);
  move_number_to_input(old, "max", 2);
}

void dropout_mask_like_input(const Rewrite& old) {
  old.pass_output(1, "CastLike", old.input(0));
}

/// The scale and the bias had an entry for each group, not for each channel.
void group_normalization(const Rewrite& old) {
  const ValueId channels = old.compute("Shape", {old.input(0)}, {{"start", 1}, {"end", 2}});
  const ValueId groups = old.constant(Integers{old.attributes().get<int64_t>("num_groups")});
  const ValueId group_size = old.compute("Div", {channels, groups});

  for (const size_t index : {1, 2}) {
    const ValueId column = old.compute("Unsqueeze", {old.input(index), old.constant(Integers{1})});
    old.set_input(index, as_list(old, old.compute("Expand", {column, group_size})));
  }
}

void pad(const Rewrite& old) {
  move_list_to_input<Integers>(old, "pads", 1);
  move_number_to_input(old, "value", 2);
}

/// A list of slopes ran along the channels.
void prelu(const Rewrite& old) {
  if (const auto slope = old.known(old.input(1)); !slope || slope->rank() == 1) {
    align_second_input(old, 1);
  }
}

void slice(const Rewrite& old) {
  move_list_to_input<Integers>(old, "starts", 1);
  move_list_to_input<Integers>(old, "ends", 2);
  move_list_to_input<Integers>(old, "axes", 3);
}

/// It spanned every axis from `axis` on.
void softmax(const Rewrite& old) {
  if (const int64_t axis = old.take<int64_t>("axis").value_or(1); axis != -1) {
    run_flattened(old, axis);
  }
}

void split_sizes_attribute(const Rewrite& old) {
  move_list_to_input<Integers>(old, "split", 1);
}

void split_evenly(const Rewrite& old) {
  const graph::Node& node = old.node();
  if (node.inputs.size() < 2 || node.inputs[1] == graph::no_value) {
    old.give("num_outputs", std::ssize(node.outputs));
  }
}

void upsample_height_and_width(const Rewrite& old) {
  graph::Attributes& attributes = old.attributes();
  old.give("scales", Floats{1, 1, attributes.get<float>("height_scale"),
                            attributes.get<float>("width_scale")});
  attributes.erase("height_scale");
  attributes.erase("width_scale");
  if (attributes.find<std::string>("mode") == "bilinear") {
    attributes.set("mode", "linear");
  }
}

void upsample_scales_attribute(const Rewrite& old) {
  move_list_to_input<Floats>(old, "scales", 1);
}

void upsample(const Rewrite& old) {
  old.give("coordinate_transformation_mode", "asymmetric");
  old.give("nearest_mode", "floor");
  old.node().type = "Resize";
  old.node().inputs = {old.input(0), graph::no_value, old.input(1)};
}

bool never_shrinks(const std::optional<Tensor>& scales) {
  if (!scales || scales->dtype() != DType::float32) {
    return false;
  }
  const auto* first = static_cast<const float*>(scales->data());
  return std::all_of(first, first + scales->size(), [](float scale) { return scale >= 1; });
}

/// Upsample that may also shrink. The opset does not say which pixel is nearest then; ONNX Runtime
/// rounds up on the axes that shrink, so those get a node of their own.
void resize(const Rewrite& old) {
  const ValueId scales = old.input(1);
  if (old.attributes().get<std::string>("mode", "nearest") == "nearest" &&
      !never_shrinks(old.known(scales))) {
    const ValueId one = old.constant(1.0F);
    const ValueId shrunk =
        old.compute("Resize", {old.input(0), graph::no_value, old.compute("Min", {scales, one})},
                    {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "ceil"}});
    old.node().inputs = {shrunk, old.compute("Max", {scales, one})};
  }
  upsample(old);
}

void too_old(const Rewrite& old) {
  throw Unsupported("operator ", old.node().type, " as it was before opset 6");
}

struct Change {
  std::string_view type;
  int64_t opset;  ///< The first that no longer has the old form.
  void (*restate)(const Rewrite& old);
};

constexpr int64_t every_opset = INT64_MAX;

/// An operator's rows are applied in turn, so the oldest comes first. Changes that only added a
/// type, an optional input or an attribute with a harmless default need no row.
constexpr Change changes[] = {
    {"Add", 7, broadcast_from_axis},
    {"AffineQuantize", every_opset, not_in_onnx},
    {"And", 7, broadcast_from_axis},
    {"BatchNormalization", 7, drop_is_test},
    {"BatchNormalization", 14, batch_normalization},
    {"Cast", 6, too_old},
    {"Clip", 11, clip},
    {"Concat", 4, too_old},
    {"ConvInteger", every_opset, conv_integer},
    {"Div", 7, broadcast_from_axis},
    {"Dropout", 7, drop_is_test},
    {"Dropout", 10, dropout_mask_like_input},
    {"Dropout", 12, drop_ratio},
    {"Equal", 7, broadcast_from_axis},
    {"Gemm", 7, drop_broadcast},
    {"Greater", 7, broadcast_from_axis},
    {"GroupNormalization", 21, group_normalization},
    {"Hardmax", 13, softmax},
    {"Less", 7, broadcast_from_axis},
    {"LogSoftmax", 13, softmax},
    {"Mul", 7, broadcast_from_axis},
    {"Or", 7, broadcast_from_axis},
    {"PRelu", 7, prelu},
    {"Pad", 2, too_old},
    {"Pad", 11, pad},
    {"Pow", 7, broadcast_from_axis},
    {"QLinearAdd", every_opset, not_in_onnx},
    {"ReduceL1", 18, axes_attribute},
    {"ReduceL2", 18, axes_attribute},
    {"ReduceLogSum", 18, axes_attribute},
    {"ReduceLogSumExp", 18, axes_attribute},
    {"ReduceMax", 18, axes_attribute},
    {"ReduceMean", 18, axes_attribute},
    {"ReduceMin", 18, axes_attribute},
    {"ReduceProd", 18, axes_attribute},
    {"ReduceSum", 13, axes_attribute},
    {"ReduceSumSquare", 18, axes_attribute},
    {"Reshape", 5, too_old},
    {"Resize", 11, resize},
    {"Selu", 6, too_old},
    {"Slice", 10, slice},
    {"Softmax", 13, softmax},
    {"Split", 13, split_sizes_attribute},
    {"Split", 18, split_evenly},
    {"Squeeze", 13, axes_attribute},
    {"Sub", 7, broadcast_from_axis},
    {"Tile", 6, too_old},
    {"Unsqueeze", 13, axes_attribute},
    {"Upsample", 7, upsample_height_and_width},
    {"Upsample", 9, upsample_scales_attribute},
    {"Upsample", every_opset, upsample},
    {"Xor", 7, broadcast_from_axis},
};

bool has_other_floats(const graph::Graph& graph) {
  const auto is_other = [](std::optional<DType> dtype) {
    return dtype == DType::float16 || dtype == DType::bfloat16 || dtype == DType::float64;
  };

  bool found = false;
  for (const graph::Terminal& input : graph.inputs) {
    found |= is_other(input.port.dtype);
  }
  for (const graph::Value& value : graph.values) {
    found |= value.constant && is_other(value.constant->dtype());
  }
  for (const graph::Node& node : graph.nodes) {
    const auto fill =
        node.type == "ConstantOfShape" ? node.attributes.find<Tensor>("value") : std::nullopt;
    found |= is_other(node.attributes.find<DType>("to")) || (fill && is_other(fill->dtype()));
  }
  return found;
}

}  // namespace

void restate(const Rewrite& node) {
  // A hint about memory, which many operators once had.
  if (node.opset() < 6) {
    node.take<Integers>("consumed_inputs");
  }
  for (const Change& change : changes) {
    if (change.type == node.node().type && node.opset() < change.opset) {
      change.restate(node);
    }
  }
}

void drop_needless_casts(graph::Graph& graph) {
  if (has_other_floats(graph)) {
    return;
  }
  for (graph::Node& node : graph.nodes) {
    if (node.type == "CastLike" && node.attributes.has(between_floats) && !node.inputs.empty()) {
      node = {node.name, "Identity", {node.inputs[0]}, node.outputs, {}};
    }
  }
}

}  // namespace stridewise::formats::onnx
