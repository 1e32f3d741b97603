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
using graph::Op;
using graph::ValueId;

template <class T>
void move_list_to_input(const Rewrite& old, const std::string& attribute, size_t index) {
  if (const std::optional<T> value = old.take<T>(attribute)) {
    old.set_input(index, old.constant(*value));
  }
}

/// An attribute is always float32, but an input must have the type of the data.
void move_number_to_input(const Rewrite& old, const std::string& attribute, size_t index) {
  if (const std::optional<float> value = old.take<float>(attribute)) {
    old.set_input(index, old.compute(Op::CastLike, {old.constant(*value), old.input(0)}));
  }
}

/// Runs the node on its input as a matrix, whose rows are the axes before `axis`.
void run_flattened(const Rewrite& old, int64_t axis) {
  old.pass_output(0, Op::Reshape, {old.compute(Op::Shape, {old.input(0)})}, {{"allowzero", 1}});
  old.set_input(0, old.compute(Op::Flatten, {old.input(0)}, {{"axis", axis}}));
}

ValueId as_list(const Rewrite& old, ValueId value) {
  return old.compute(Op::Reshape, {value, old.constant(Integers{-1})});
}

/// Gives input 1 trailing axes of size 1, until its first axis lines up with `axis` of input 0.
void align_second_input(const Rewrite& old, int64_t axis) {
  const ValueId covered = old.compute(Op::Shape, {old.input(0)}, {{"start", axis}});
  const ValueId rank = old.compute(Op::Shape, {covered});
  const ValueId sizes = old.compute(Op::Shape, {old.input(1)});
  const ValueId ones = old.constant(Integers(max_rank, 1));
  const ValueId padded = old.compute(Op::Concat, {sizes, ones}, {{"axis", 0}});
  const ValueId shape = old.compute(Op::Slice, {padded, old.constant(Integers{0}), rank});
  old.set_input(1, old.compute(Op::Reshape, {old.input(1), shape}, {{"allowzero", 1}}));
}

void axes_attribute(const Rewrite& old) {
  // An empty list meant the same as none.
  if (const auto axes = old.take<Integers>("axes"); axes && !axes->empty()) {
    old.set_input(1, old.constant(*axes));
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
  if (old.attributes().find<int64_t>("training_mode").value_or(0) != 0) {
    old.refuse_attribute("training_mode");
  }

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
  old.pass_output(1, Op::CastLike, {old.input(0)});
}

/// The scale and the bias had an entry for each group, not for each channel.
void group_normalization(const Rewrite& old) {
  const ValueId channels = old.compute(Op::Shape, {old.input(0)}, {{"start", 1}, {"end", 2}});
  const ValueId groups = old.constant(Integers{old.attributes().get<int64_t>("num_groups")});
  const ValueId group_size = old.compute(Op::Div, {channels, groups});

  for (const size_t index : {1, 2}) {
    const ValueId column =
        old.compute(Op::Unsqueeze, {old.input(index), old.constant(Integers{1})});
    old.set_input(index, as_list(old, old.compute(Op::Expand, {column, group_size})));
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

void upsample_as_resize(const Rewrite& old) {
  old.give("coordinate_transformation_mode", "asymmetric");
  old.give("nearest_mode", "floor");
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
  if (old.attributes().find<std::string>("mode").value_or("nearest") == "nearest" &&
      !never_shrinks(old.known(scales))) {
    const ValueId one = old.constant(1.0F);
    const ValueId shrunk = old.compute(
        Op::Resize, {old.input(0), graph::no_value, old.compute(Op::Min, {scales, one})},
        {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "ceil"}});
    old.node().inputs = {shrunk, old.compute(Op::Max, {scales, one})};
  }
  upsample_as_resize(old);
}

void dft_axis_attribute(const Rewrite& old) {
  old.set_input(2, old.constant(old.take<int64_t>("axis").value_or(1)));
}

void exact_hamming(const Rewrite& old) {
  old.give("alpha", 25.0F / 46);
  old.give("beta", 21.0F / 46);
}

// It only said whether the first output was wanted.
void drop_output_sequence(const Rewrite& old) {
  old.take<int64_t>("output_sequence");
}

void regions_from_centres(const Rewrite& old) {
  old.give("coordinate_transformation_mode", "output_half_pixel");
}

void top_count_attribute(const Rewrite& old) {
  old.set_input(1, old.constant(Integers{old.attributes().get<int64_t>("k")}));
  old.attributes().erase("k");
}

/// Every tensor had a batch axis in front. That is one Scan, over the batch, around another.
void scan_each_of_batch(const Rewrite& old) {
  graph::Node& outer = old.node();
  if (outer.own_input_count() < 2 || outer.inputs[0] != graph::no_value) {
    throw Unsupported("sequence_lens of Scan before opset 9");
  }
  outer.inputs.erase(outer.inputs.begin());
  if (const auto directions = old.take<Integers>("directions")) {
    old.give("scan_input_directions", *directions);
  }

  graph::Graph body;
  graph::Node& inner = body.nodes.emplace_back(outer);
  for (const auto& [values, terminals] :
       {std::pair(&inner.inputs, &body.inputs), {&inner.outputs, &body.outputs}}) {
    for (ValueId& value : *values) {
      const std::string name = concatenate(outer.name, " ", body.values.size());
      value = body.add_value(name);
      terminals->push_back({{name, DType::float32, std::nullopt}, value, false});
    }
  }
  outer.attributes = {{"num_scan_inputs", int64_t{outer.own_input_count()}}};
  outer.bodies = {std::move(body)};
}

void too_old(const Rewrite& old) {
  throw Unsupported("operator ", old.type(), " as it was before opset 6");
}

struct Change {
  Op op;
  int64_t opset;  ///< The first that no longer has the old form.
  void (*restate)(const Rewrite& old);
};

/// An operator's rows are applied in turn, so the oldest comes first. Changes that only added a
/// type, an optional input or an attribute with a harmless default need no row.
constexpr Change changes[] = {
    {Op::Add, 7, broadcast_from_axis},
    {Op::And, 7, broadcast_from_axis},
    {Op::BatchNormalization, 7, drop_is_test},
    {Op::BatchNormalization, 14, batch_normalization},
    {Op::Cast, 6, too_old},
    {Op::Clip, 11, clip},
    {Op::Concat, 4, too_old},
    {Op::DFT, 20, dft_axis_attribute},
    {Op::Div, 7, broadcast_from_axis},
    {Op::Dropout, 7, drop_is_test},
    {Op::Dropout, 10, dropout_mask_like_input},
    {Op::Dropout, 12, drop_ratio},
    {Op::Equal, 7, broadcast_from_axis},
    {Op::GRU, 7, drop_output_sequence},
    {Op::Gemm, 7, drop_broadcast},
    {Op::GlobalLpPool, 2, too_old},
    {Op::Greater, 7, broadcast_from_axis},
    {Op::GroupNormalization, 21, group_normalization},
    {Op::HammingWindow, 29, exact_hamming},
    {Op::Hardmax, 13, softmax},
    {Op::LSTM, 7, drop_output_sequence},
    {Op::Less, 7, broadcast_from_axis},
    {Op::LogSoftmax, 13, softmax},
    {Op::LpPool, 2, too_old},
    {Op::Mul, 7, broadcast_from_axis},
    {Op::Or, 7, broadcast_from_axis},
    {Op::PRelu, 7, prelu},
    {Op::Pad, 2, too_old},
    {Op::Pad, 11, pad},
    {Op::Pow, 7, broadcast_from_axis},
    {Op::RNN, 7, drop_output_sequence},
    {Op::ReduceL1, 18, axes_attribute},
    {Op::ReduceL2, 18, axes_attribute},
    {Op::ReduceLogSum, 18, axes_attribute},
    {Op::ReduceLogSumExp, 18, axes_attribute},
    {Op::ReduceMax, 18, axes_attribute},
    {Op::ReduceMean, 18, axes_attribute},
    {Op::ReduceMin, 18, axes_attribute},
    {Op::ReduceProd, 18, axes_attribute},
    {Op::ReduceSum, 13, axes_attribute},
    {Op::ReduceSumSquare, 18, axes_attribute},
    {Op::Reshape, 5, too_old},
    {Op::Resize, 11, resize},
    {Op::RoiAlign, 16, regions_from_centres},
    {Op::Scan, 9, scan_each_of_batch},
    {Op::Selu, 6, too_old},
    {Op::Slice, 10, slice},
    {Op::Softmax, 13, softmax},
    {Op::Split, 13, split_sizes_attribute},
    {Op::Split, 18, split_evenly},
    {Op::Squeeze, 13, axes_attribute},
    {Op::Sub, 7, broadcast_from_axis},
    {Op::Tile, 6, too_old},
    {Op::TopK, 10, top_count_attribute},
    {Op::Unsqueeze, 13, axes_attribute},
    {Op::Xor, 7, broadcast_from_axis},
};

void drop_consumed_inputs(const Rewrite& old) {
  // A hint about memory, which many operators once had.
  if (old.opset() < 6) {
    old.take<Integers>("consumed_inputs");
  }
}

}  // namespace

void restate(const Rewrite& node) {
  drop_consumed_inputs(node);
  for (const Change& change : changes) {
    if (change.op == node.node().op && node.opset() < change.opset) {
      change.restate(node);
    }
  }
}

void restate_upsample(const Rewrite& node) {
  drop_consumed_inputs(node);
  if (node.opset() < 7) {
    upsample_height_and_width(node);
  }
  if (node.opset() < 9) {
    move_list_to_input<Floats>(node, "scales", 1);
  }
  node.node().op = Op::Resize;
  upsample_as_resize(node);
}

void restate_scatter(const Rewrite& node) {
  node.node().op = Op::ScatterElements;
}

}  // namespace stridewise::formats::onnx
