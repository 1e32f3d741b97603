// Operators that pick elements by their values. For most, only a run can tell how many there are.

#include "graph/operators/composed.h"
#include "graph/operators/dynamic_call.h"
#include "ops/select/ngrams.h"
#include "ops/select/nonzero.h"
#include "ops/select/subsets.h"
#include "ops/select/suppression.h"
#include "ops/select/top.h"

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

struct SubsetAttributes {
  std::optional<int64_t> axis;
  bool is_sorted = true;
};

std::any read_compress(AttributeReader& attributes) {
  return SubsetAttributes{attributes.find<int64_t>("axis")};
}

std::any read_unique(AttributeReader& attributes) {
  return SubsetAttributes{attributes.find<int64_t>("axis"), attributes.flag("sorted", true)};
}

std::vector<View> run_compress(DynamicCall& call) {
  return {compress(call.input(0), call.input(1), call.node().options_as<SubsetAttributes>().axis)};
}

std::vector<View> run_unique(DynamicCall& call) {
  const auto& [axis, is_sorted] = call.node().options_as<SubsetAttributes>();
  const auto [slabs, firsts, numbers, counts] = find_distinct(call.input(0), axis, is_sorted);
  return {slabs, firsts, numbers, counts};
}

PartialShape without_size(PartialShape x, int64_t axis) {
  if (x) {
    (*x)[normalize_axis(axis, x->size())] = unknown_size;
  }
  return x;
}

PartialShape subset_shape(const Inference& node, int output) {
  const std::optional<int64_t> axis = node.options<SubsetAttributes>().axis;
  return output == 0 && axis ? without_size(node.input(0).shape, *axis) : unknown_sizes(1);
}

// The results are always sorted, which ONNX allows.
TopOptions read_top(AttributeReader& attributes) {
  attributes.ignore("sorted");
  return {attributes.get<int64_t>("axis", -1), attributes.flag("largest", true)};
}

void compose_top(NodeComposer& node, const TopOptions& options) {
  const auto [values, indices] =
      top_elements(node, node.input(0), node.planner.scalar(1).as<int64_t>(), options);
  node.set_output(0, values);
  node.set_output(1, indices);
}

PartialShape top_shape(const Inference& node, int /*output*/) {
  return without_size(node.input(0).shape, node.options<TopOptions>().axis);
}

NgramOptions read_ngrams(AttributeReader& attributes) {
  using enum NgramOptions::Weighting;
  static constexpr Choice<NgramOptions::Weighting> modes[] = {
      {"TF", plain_count}, {"IDF", presence}, {"TFIDF", weighted_count}};
  attributes.ignore("pool_strings");
  return {attributes.require<Integers>("pool_int64s"),
          attributes.require<Integers>("ngram_counts"),
          attributes.require<Integers>("ngram_indexes"),
          attributes.get<Floats>("weights", {}),
          attributes.require<int64_t>("min_gram_length"),
          attributes.require<int64_t>("max_gram_length"),
          attributes.require<int64_t>("max_skip_count"),
          attributes.choose("mode", modes)};
}

Placeholder compose_ngrams(NodeComposer& node, const NgramOptions& options) {
  return count_ngrams(node, node.input(0), std::make_shared<const NgramCounter>(options));
}

constexpr TypeRule values_then_indices = first_and_others<type_of_first, always<DType::int64>>;

constexpr Operator selection_rows[] = {
    {Op::Compress,
     "Compress",
     {"x", "condition"},
     {.read = read_compress, .run = run_compress},
     subset_shape},
    {Op::TfIdfVectorizer,
     "TfIdfVectorizer",
     {"x"},
     composed<compose_ngrams, read_ngrams>(),
     keeping_sizes<0>,
     always<DType::float32>},
    {.op = Op::TopK,
     .name = "TopK",
     .inputs = {"x", shaping("k")},
     .implementation = composed<compose_top, read_top>(),
     .shape = top_shape,
     .type = values_then_indices,
     .most_outputs = 2},
    {.op = Op::Unique,
     .name = "Unique",
     .inputs = {"x"},
     .implementation = {.read = read_unique, .run = run_unique},
     .shape = subset_shape,
     .type = values_then_indices,
     .most_outputs = 4},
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
