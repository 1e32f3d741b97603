#include "ascend/ge/outline.h"

#include <algorithm>

#include "ascend/ge/lowering/operation.h"
#include "ascend/ge/lowering/tensors.h"
#include "ascend/rules/element_types.h"
#include "core/fail.h"
#include "ops/elementwise/binary.h"

namespace stridewise::graph_mode {
namespace {

using Inputs = ByName<ge::TensorDesc>;
using Result = Lowering::Result;

bool is_set(const Node& node, std::string_view flag) {
  const bool* value = node.attribute<bool>(flag);
  return value != nullptr && *value;
}

// The input that the operator works on.
const ge::TensorDesc& subject_of(const Node& node, const Inputs& inputs) {
  for (const char* name : {"x", "x0", "x1", "out_backprop"}) {
    if (inputs.contains(name)) {
      return inputs.at(name);
    }
  }
  fail(node.description(), " has no data among its inputs");
}

ge::DataType type_named(const Node& node, std::string_view attribute) {
  if (const auto* type = node.attribute<ge::DataType>(attribute)) {
    return *type;
  }
  const auto* number = node.attribute<int64_t>(attribute);
  if (number == nullptr) {
    fail(node.description(), ": attribute '", attribute, "' must be set to a type");
  }
  return numbered_type(*number);
}

ge::DataType result_type(const Node& node, const Inputs& inputs) {
  const ge::DataType type = subject_of(node, inputs).GetDataType();
  const Lowering& row = lowering_of(node);
  if (!row.type_attribute.empty()) {
    return type_named(node, row.type_attribute);
  }
  if (row.result == Result::broadcast && inputs.contains("x2")) {
    const DType other = engine_type(inputs.at("x2").GetDataType());
    return numbered_type(ascend::number_of(promoted_type(engine_type(type), other)));
  }
  if ((type == ge::DT_FLOAT16 && is_set(node, "half_to_float")) ||
      ((type == ge::DT_FLOAT16 || type == ge::DT_BF16) && widens(node))) {
    return ge::DT_FLOAT;
  }
  return row.result == Result::layer && (type == ge::DT_INT8 || type == ge::DT_INT4) ? ge::DT_INT32
                                                                                     : type;
}

ge::Shape open_shape(size_t rank) {
  return ge::Shape(std::vector<int64_t>(rank, ge::UNKNOWN_DIM));
}

ge::Shape result_shape(const Node& node, const Inputs& inputs) {
  const Result result = lowering_of(node).result;
  if (result == Result::matrix) {
    return open_shape(2);
  }

  bool has_rank =
      result != Result::reshaped && (result != Result::reduced || is_set(node, "keep_dims"));
  size_t rank = 0;
  for (const auto& [name, desc] : inputs) {
    if (result == Result::broadcast || &desc == &subject_of(node, inputs)) {
      has_rank = has_rank && desc.GetShape().GetDim(0) != ge::UNKNOWN_DIM_NUM;
      rank = std::max(rank, desc.GetShape().GetDimNum());
    }
  }
  return has_rank ? open_shape(rank) : ge::Shape(ge::UNKNOWN_RANK);
}

}  // namespace

std::vector<ge::TensorDesc> outline_outputs(const Node& node, const Inputs& inputs) {
  // Only BatchNorm has further outputs, which are lists of statistics.
  std::vector<ge::TensorDesc> outputs(node.outputs.list.size(), ge::TensorDesc(open_shape(1)));
  if (outputs.empty()) {
    return outputs;
  }

  // Axes that have moved are no longer those that the format names.
  const ge::Shape shape = result_shape(node, inputs);
  const ge::TensorDesc& subject = subject_of(node, inputs);
  const Result result = lowering_of(node).result;
  const bool keeps_axes = shape.GetDimNum() == subject.GetShape().GetDimNum() &&
                          result != Result::matrix && result != Result::reshaped &&
                          result != Result::moved_axes;
  outputs[0].Update(shape, keeps_axes ? subject.GetFormat() : ge::FORMAT_ND,
                    result_type(node, inputs));
  return outputs;
}

}  // namespace stridewise::graph_mode
