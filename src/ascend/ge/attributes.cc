// Operator's attributes, which have a setter and a getter for each type.

#include <algorithm>
#include <utility>

#include "ascend/ge/boundary.h"
#include "ascend/ge/node.h"

namespace ge {
namespace {

using namespace stridewise::graph_mode;

// What a value is kept as.
template <class Value>
struct Kept {
  using Type = Value;
};

template <class Value>
requires std::is_same_v<Value, int32_t> || std::is_same_v<Value, uint32_t>
struct Kept<Value> {
  using Type = int64_t;
};

template <class Value>
struct Kept<std::vector<Value>> {
  using Type = std::vector<typename Kept<Value>::Type>;
};

// These make a copy that shares nothing, and return false if an integer does not fit.

bool convert(const Tensor& from, Tensor& to) {
  to = from.Clone();
  return true;
}

template <class From, class To>
bool convert(const From& from, To& to) {
  to = static_cast<To>(from);
  if constexpr (std::is_same_v<From, To>) {
    return true;
  } else {
    return std::in_range<To>(from);
  }
}

template <class From, class To>
bool convert(const std::vector<From>& from, std::vector<To>& to) {
  return std::all_of(from.begin(), from.end(), [&](const From& entry) {
    To converted{};
    const bool fits = convert(entry, converted);
    to.push_back(converted);
    return fits;
  });
}

void store(const Operator& handle, Text name, Attribute value) {
  warn_on_failure("SetAttr",
                  [&] { Access::node_of(handle).attributes[name.characters] = std::move(value); });
}

template <class Value>
Operator& set(Operator& handle, Text name, const Value& value) {
  typename Kept<Value>::Type kept{};
  convert(value, kept);
  store(handle, name, std::move(kept));
  return handle;
}

template <class Value>
graphStatus get(const Node* node, Text name, Value& value) {
  const auto* kept =
      node != nullptr ? node->attribute<typename Kept<Value>::Type>(name.characters) : nullptr;
  Value converted{};
  if (kept == nullptr || !convert(*kept, converted)) {
    return GRAPH_FAILED;
  }
  value = converted;
  return GRAPH_SUCCESS;
}

}  // namespace

#define ACCESSORS(Value, Parameter)                              \
  Operator& Operator::SetAttr(Text name, Parameter value) {      \
    return set(*this, name, value);                              \
  }                                                              \
  graphStatus Operator::GetAttr(Text name, Value& value) const { \
    return get(node_.get(), name, value);                        \
  }

#define BY_VALUE(Value) ACCESSORS(Value, Value)
#define BY_REFERENCE(Value) ACCESSORS(Value, const Value&)

BY_VALUE(int64_t)
BY_VALUE(int32_t)
BY_VALUE(uint32_t)
BY_VALUE(float)
BY_VALUE(bool)
BY_VALUE(DataType)
BY_REFERENCE(AscendString)
BY_REFERENCE(Tensor)
BY_REFERENCE(std::vector<int64_t>)
BY_REFERENCE(std::vector<int32_t>)
BY_REFERENCE(std::vector<uint32_t>)
BY_REFERENCE(std::vector<uint8_t>)
BY_REFERENCE(std::vector<float>)
BY_REFERENCE(std::vector<bool>)
BY_REFERENCE(std::vector<DataType>)
BY_REFERENCE(std::vector<AscendString>)
BY_REFERENCE(std::vector<Tensor>)
BY_REFERENCE(std::vector<std::vector<int64_t>>)

Operator& Operator::SetAttr(Text name, const char* value) {
  return SetAttr(name, AscendString(value));
}

Operator& Operator::SetAttr(Text name, std::initializer_list<int64_t>&& value) {
  return SetAttr(name, std::vector<int64_t>(value));
}

}  // namespace ge
