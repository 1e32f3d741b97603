// The numbers in this file are the field numbers of onnx.proto.

#include "formats/onnx/messages.h"

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <variant>

#include "formats/onnx/tensor_reader.h"
#include "formats/onnx/unsupported.h"
#include "formats/onnx/wire.h"
#include "formats/printable.h"

namespace stridewise::formats::onnx {
namespace {

enum class AttributeType : int64_t {
  undefined,
  real,
  integer,
  text,
  tensor,
  body,
  reals,
  integers,
  texts
};

/// Where one field of a message goes.
struct Binding {
  uint32_t number;
  std::variant<std::string*, std::string_view*, std::optional<std::string_view>*, Views*, int64_t*,
               std::optional<int64_t>*, graph::Integers*, float*, graph::Floats*>
      target;
};

struct Store {
  void operator()(std::string* target) const { *target = field.bytes(); }
  void operator()(std::string_view* target) const { *target = field.bytes(); }
  void operator()(std::optional<std::string_view>* target) const { *target = field.bytes(); }
  void operator()(Views* target) const { append(*target, field.bytes()); }
  void operator()(int64_t* target) const { *target = field.integer(); }
  void operator()(std::optional<int64_t>* target) const { *target = field.integer(); }
  void operator()(float* target) const { *target = field.real(); }

  void operator()(graph::Integers* target) const {
    field.for_each_integer([&](int64_t entry) { append(*target, entry); });
  }

  void operator()(graph::Floats* target) const {
    const std::string_view entries = field.fixed_entries(WireType::fixed32);
    for (size_t start = 0; start < entries.size(); start += sizeof(float)) {
      append(*target, 0);
      std::memcpy(&target->back(), &entries[start], sizeof(float));
    }
  }

  const Field& field;
};

/// Fields that have no binding are skipped.
void parse(std::string_view message, std::initializer_list<Binding> bindings) {
  for_each_field(message, [&](const Field& field) {
    for (const Binding& binding : bindings) {
      if (binding.number == field.number) {
        std::visit(Store{field}, binding.target);
      }
    }
  });
}

// A node binds to the highest version that is imported.
std::optional<int64_t> standard_opset(const Views& imports) {
  std::optional<int64_t> highest;
  for (const std::string_view entry : imports) {
    std::string_view domain;
    int64_t version = 0;
    parse(entry, {{1, &domain}, {2, &version}});
    if (is_standard(domain)) {
      highest = std::max(highest.value_or(version), version);
    }
  }
  return highest;
}

template <class T>
T field_of(std::string_view message, uint32_t number) {
  T value{};
  parse(message, {{number, &value}});
  return value;
}

Dimension read_dimension(std::string_view message) {
  std::optional<int64_t> size;
  std::string_view name;
  parse(message, {{1, &size}, {2, &name}});

  // Several exporters write -1 for a dynamic size.
  if (!size || *size == -1) {
    return {.size = std::nullopt, .name = printable(name)};
  }
  if (*size < 0) {
    fail("a size must not be negative, got ", *size);
  }
  return {.size = size, .name = ""};
}

}  // namespace

std::pair<std::string_view, std::string_view> key_and_value(std::string_view message) {
  std::pair<std::string_view, std::string_view> entry;
  parse(message, {{1, &entry.first}, {2, &entry.second}});
  return entry;
}

ModelProto::ModelProto(std::string_view message) {
  Views imports;
  Views entries;
  parse(message, {{2, &description.producer_name},
                  {3, &description.producer_version},
                  {4, &description.domain},
                  {5, &description.version},
                  {6, &description.text},
                  {7, &graph},
                  {8, &imports},
                  {14, &entries},
                  {25, &functions}});
  opset = standard_opset(imports);
  for (const std::string_view entry : entries) {
    const auto [key, value] = key_and_value(entry);
    metadata[std::string(key)] = value;
  }
}

GraphProto::GraphProto(std::string_view message) {
  Views sparse;
  parse(message, {{1, &nodes},
                  {2, &name},
                  {5, &initializers},
                  {10, &description},
                  {11, &inputs},
                  {12, &outputs},
                  {15, &sparse}});
  for (const std::string_view tensor : sparse) {
    sparse_initializer_names.push_back(TensorProto(field_of<std::string_view>(tensor, 1)).name());
  }
}

FunctionProto::FunctionProto(std::string_view message) {
  Views imports;
  parse(message, {{1, &name.type},
                  {4, &inputs},
                  {5, &outputs},
                  {6, &attributes},
                  {7, &nodes},
                  {9, &imports},
                  {10, &name.domain},
                  {11, &default_attributes},
                  {13, &name.overload}});
  opset = standard_opset(imports);
}

NodeProto::NodeProto(std::string_view message) {
  parse(message, {{1, &inputs},
                  {2, &outputs},
                  {3, &name},
                  {4, &callee.type},
                  {5, &attributes},
                  {7, &callee.domain},
                  {8, &callee.overload}});
}

AttributeProto::AttributeProto(std::string_view message) : encoded(message) {
  parse(message, {{1, &name}, {20, &type}, {21, &reference}});
}

std::optional<std::string_view> AttributeProto::subgraph() const {
  const bool holds_graph = type == static_cast<int64_t>(AttributeType::body);
  return holds_graph ? std::optional(field_of<std::string_view>(encoded, 6)) : std::nullopt;
}

graph::Attributes::Attribute AttributeProto::read(TensorReader& tensors) const {
  using enum AttributeType;
  switch (static_cast<AttributeType>(type)) {
    case undefined:
      fail("attribute '", printable(name), "' has no type");
    case real:
      return field_of<float>(encoded, 2);
    case integer:
      return field_of<int64_t>(encoded, 3);
    case text:
      return printable(field_of<std::string_view>(encoded, 4));
    case tensor:
      return tensors.read(TensorProto(field_of<std::string_view>(encoded, 5)));
    case reals:
      return field_of<graph::Floats>(encoded, 7);
    case integers:
      return field_of<graph::Integers>(encoded, 8);
    case texts: {
      graph::Words words;
      std::ranges::transform(field_of<Views>(encoded, 9), std::back_inserter(words), printable);
      return words;
    }
    default:
      throw Unsupported("the type of attribute '", printable(name), "'");
  }
}

ValueInfoProto::ValueInfoProto(std::string_view message) {
  parse(message, {{1, &name}, {2, &type}});
}

graph::Terminal ValueInfoProto::read() const {
  const auto tensor = field_of<std::optional<std::string_view>>(type, 1);
  if (!tensor && !type.empty()) {
    throw Unsupported("inputs and outputs that are not dense tensors");
  }

  int64_t type_code = 0;
  std::optional<std::string_view> shape;
  parse(tensor.value_or(""), {{1, &type_code}, {2, &shape}});

  Port port{.name = printable(name),
            .dtype = type_code != 0 ? element_type(type_code) : DType::float32,
            .shape = std::nullopt};
  if (shape) {
    const auto dimensions = field_of<Views>(*shape, 1);
    if (std::ssize(dimensions) > max_rank) {
      throw Unsupported("tensors of more than ", max_rank, " axes");
    }
    port.shape.emplace();
    for (const std::string_view dimension : dimensions) {
      port.shape->push_back(read_dimension(dimension));
    }
  }
  return {.port = port, .has_type = type_code != 0};
}

}  // namespace stridewise::formats::onnx
