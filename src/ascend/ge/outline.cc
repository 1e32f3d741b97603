#include "ascend/ge/outline.h"

#include "ascend/ge/lowering/operation.h"
#include "ascend/ge/lowering/tensors.h"
#include "ascend/rules/element_types.h"
#include "core/fail.h"
#include "graph/ir/inference.h"

namespace stridewise::graph_mode {
namespace {

using Inputs = ByName<ge::TensorDesc>;
using graph::TensorType;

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

TensorType without_sizes(const ge::TensorDesc& desc) {
  TensorType type = {engine_type(desc.GetDataType())};
  if (desc.GetShape().GetDim(0) != ge::UNKNOWN_DIM_NUM) {
    type.shape = graph::unknown_sizes(engine_shape(desc).size());
  }
  return type;
}

ge::Shape open_shape(std::optional<int> rank) {
  return ge::Shape(rank ? std::vector<int64_t>(*rank, ge::UNKNOWN_DIM) : ge::UNKNOWN_RANK);
}

// Restates the node as its row's outline, with the casts that lowering would put in front.
TensorType engine_result(const Node& node, const Inputs& inputs) {
  const Lowering& row = lowering_of(node);
  std::vector<TensorType> operands = {without_sizes(subject_of(node, inputs))};
  for (const char* name : {"x2", "filter", "shape", "clip_value_min", "clip_value_max"}) {
    if (row.outline != Op::Identity && inputs.contains(name)) {
      operands.push_back(without_sizes(inputs.at(name)));
    }
  }

  DType dtype = operands[0].dtype;
  if (node.type.starts_with("Conv2DBackpropFilter") ||
      (dtype == DType::float16 && is_set(node, "half_to_float")) ||
      ((dtype == DType::float16 || dtype == DType::bfloat16) && widens(node))) {
    dtype = DType::float32;
  }

  Attributes settings;
  if (row.outline == Op::Mul) {
    dtype = ascend::common_type(dtype, operands.back().dtype);
  } else if (row.outline == Op::Cast) {
    settings.set("to", engine_type(type_named(node, row.type_attribute)));
  } else if (row.outline == Op::ReduceMean) {
    operands.push_back({DType::int64});
    settings.set("keepdims", int64_t{is_set(node, "keep_dims")});
  }
  operands[0].dtype = dtype;
  const Op op = dtype == DType::int8 ? row.outline_for_codes.value_or(row.outline) : row.outline;
  return ascend::result_type(op, operands, settings);
}

}  // namespace

std::vector<ge::TensorDesc> outline_outputs(const Node& node, const Inputs& inputs) {
  // Only BatchNorm has further outputs, which are lists of statistics.
  std::vector<ge::TensorDesc> outputs(node.outputs.list.size(), ge::TensorDesc(open_shape(1)));
  if (outputs.empty()) {
    return outputs;
  }

  const TensorType result = engine_result(node, inputs);
  const ge::TensorDesc& subject = subject_of(node, inputs);
  const Lowering& row = lowering_of(node);

  // The engine holds int4 as int8.
  const ge::DataType source =
      row.outline == Op::Cast ? type_named(node, row.type_attribute) : subject.GetDataType();
  const bool is_int4 = source == ge::DT_INT4 && result.dtype == DType::int8;

  // Axes that have moved are no longer those that the format names.
  const bool moves_axes =
      row.outline == Op::Flatten || row.outline == Op::Reshape || row.outline == Op::Transpose;
  const std::optional<int> rank = without_sizes(subject).rank();
  const bool keeps_axes = !moves_axes && (!rank || rank == result.rank());
  outputs[0].Update(open_shape(result.rank()), keeps_axes ? subject.GetFormat() : ge::FORMAT_ND,
                    is_int4 ? ge::DT_INT4 : numbered_type(ascend::number_of(result.dtype)));
  return outputs;
}

}  // namespace stridewise::graph_mode
