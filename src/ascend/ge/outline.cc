#include "ascend/ge/outline.h"

#include <algorithm>

#include "ascend/ge/lowering/tensors.h"
#include "ascend/rules/element_types.h"
#include "core/fail.h"
#include "ops/elementwise/binary.h"

namespace stridewise::graph_mode {
namespace {

using Inputs = ByName<ge::TensorDesc>;

bool is_one_of(const Node& node, std::initializer_list<std::string_view> types) {
  return std::find(types.begin(), types.end(), node.type) != types.end();
}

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
  if (is_one_of(node, {"Cast", "AscendQuant", "AscendDequant"})) {
    return type_named(node, node.type == "AscendDequant" ? "dtype" : "dst_type");
  }
  if (node.type == "Mul" && inputs.contains("x2")) {
    const DType other = engine_type(inputs.at("x2").GetDataType());
    return numbered_type(ascend::number_of(promoted_type(engine_type(type), other)));
  }
  if ((type == ge::DT_FLOAT16 && is_set(node, "half_to_float")) ||
      ((type == ge::DT_FLOAT16 || type == ge::DT_BF16) && node.widens())) {
    return ge::DT_FLOAT;
  }
  return node.is_layer() && (type == ge::DT_INT8 || type == ge::DT_INT4) ? ge::DT_INT32 : type;
}

ge::Shape open_shape(size_t rank) {
  return ge::Shape(std::vector<int64_t>(rank, ge::UNKNOWN_DIM));
}

ge::Shape result_shape(const Node& node, const Inputs& inputs) {
  if (node.type == "Flatten") {
    return open_shape(2);
  }

  const bool broadcasts = is_one_of(node, {"Add", "Mul", "ClipByValue"});
  bool has_rank = node.type != "Reshape" &&
                  (!is_one_of(node, {"ReduceMean", "ReduceMeanD"}) || is_set(node, "keep_dims"));
  size_t rank = 0;
  for (const auto& [name, desc] : inputs) {
    if (broadcasts || &desc == &subject_of(node, inputs)) {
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
  const bool keeps_axes = shape.GetDimNum() == subject.GetShape().GetDimNum() &&
                          !is_one_of(node, {"Flatten", "Reshape", "Transpose", "TransposeD"});
  outputs[0].Update(shape, keeps_axes ? subject.GetFormat() : ge::FORMAT_ND,
                    result_type(node, inputs));
  return outputs;
}

}  // namespace stridewise::graph_mode
