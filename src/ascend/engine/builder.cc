#include "ascend/engine/builder.h"

#include "core/shape.h"
#include "graph/ir/schema.h"
#include "ops/shape/rules.h"
#include "stridewise/copy.h"

namespace stridewise::ascend {
namespace {

// Shapes, pads and axes. A longer list can only be a mistake.
constexpr int64_t max_list_size = int64_t{2} * max_rank;

std::string entry_for(const Tensor& contiguous) {
  const std::span<const std::byte> bytes = contiguous.storage();
  return concatenate(contiguous.dtype(), contiguous.shape(),
                     std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

template <class Entry>
std::string entry_for(const std::vector<Entry>& list) {
  std::string text;
  for (const Entry& entry : list) {
    text += concatenate(Scalar(entry), ",");
  }
  return text;
}

std::string entry_for(const graph::Words& words) {
  std::string text;
  for (const std::string& word : words) {
    text += concatenate(word.size(), ":", word);
  }
  return text;
}

std::string entry_for(float number) {
  return to_string(Scalar(number));
}

template <class Value>
std::string entry_for(const Value& value) {
  return concatenate(value);
}

}  // namespace

void Builder::record(const std::string& entry) {
  fingerprint_ += concatenate(entry.size(), ":", entry);
}

ValueId Builder::input(const Port& port, const Dims& shape, Read read) {
  record(concatenate("input ", port));
  return tracer_.input(port, shape, std::move(read));
}

ValueId Builder::weights(const std::string& name, DType dtype, const Dims& shape, Read read) {
  record(concatenate("weights ", name));
  return tracer_.constant(dtype, shape, std::move(read));
}

ValueId Builder::constant(const View& data) {
  Tensor owned = copy(data);
  record(entry_for(owned));
  return tracer_.constant(data.dtype(), data.shape(), [owned] { return owned; });
}

ValueId Builder::list(const Integers& values) {
  return constant(View(values, values.size()));
}

ValueId Builder::scalar(const Scalar& value, DType dtype) {
  return constant(Tensor::full({}, value, dtype));
}

void Builder::output(const std::string& name, ValueId value) {
  record(concatenate("output ", value));
  tracer_.output(name, value);
}

ValueId Builder::node(Op op, const std::vector<ValueId>& inputs, const Attributes& attributes) {
  record(concatenate(graph::schema_of(op).name, " ", entry_for(inputs)));
  for (const auto& [name, value] : attributes) {
    record(concatenate(name, "=", std::visit([](auto& held) { return entry_for(held); }, value)));
  }
  return tracer_.node(node_name_, op, inputs, attributes);
}

Tensor Builder::data(ValueId value) {
  return copy(tracer_.data(value));
}

Integers Builder::integers(ValueId value) {
  if (element_count(shape(value)) > max_list_size) {
    fail("expected at most ", max_list_size, " integers, got shape ", shape(value));
  }

  const Tensor known = data(value);
  Integers values;
  for_each_index(known.shape(),
                 [&](const Dims& index) { values.push_back(known.at(index).as<int64_t>()); });
  return values;
}

ValueId Builder::transposed(ValueId value, const Dims& order) {
  return order == all_axes(order.size()) ? value
                                         : node(Op::Transpose, {value}, {{"perm", as_list(order)}});
}

ValueId Builder::cast(ValueId value, DType to) {
  // ONNX's defaults for the 8-bit floats are not those of aclnn's Cast.
  const Attributes settings = {{"to", to}, {"saturate", int64_t{0}}, {"round_mode", "nearest"}};
  return dtype(value) == to ? value : node(Op::Cast, {value}, settings);
}

ValueId Builder::aligned(ValueId value, int rank, int first_axis) {
  Integers added = as_list(all_axes(rank));
  added.erase(added.begin() + first_axis, added.begin() + first_axis + shape(value).size());
  return added.empty() ? value : node(Op::Unsqueeze, {value, list(added)});
}

}  // namespace stridewise::ascend
