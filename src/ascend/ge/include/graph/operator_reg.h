// Declares an operator's class, its ports and its registration at once, inside namespace ge:
//
//   REG_OP(Scale)
//       .INPUT(x, TensorType({DT_FLOAT}))
//       .OUTPUT(y, TensorType({DT_FLOAT}))
//       .ATTR(factor, Float, 1.0)
//       .OP_END_FACTORY_REG(Scale)
//
// A port's types are for the reader, and are not compiled.
//
// Each macro ends inside a function that registers its port, on an expression that awaits the dot.
// The next macro finishes that function with a call to its own, and then adds its members.

#ifndef STRIDEWISE_GRAPH_OPERATOR_REG_H
#define STRIDEWISE_GRAPH_OPERATOR_REG_H

#include <string>
#include <utility>

#include "graph.h"
#include "operator.h"
#include "operator_factory.h"
#include "tensor.h"
#include "types.h"

namespace stridewise {
namespace graph_mode {

/// What stands before each dot.
struct Link {
  void next() const {}
};

}  // namespace graph_mode
}  // namespace stridewise

// clang-format off
#define REG_OP(Type)                                                                               \
  namespace op {                                                                                   \
  class Type : public ::ge::Operator {                                                             \
    using Self = Type;                                                                             \
                                                                                                   \
   public:                                                                                         \
    Type() : Operator(#Type) { register_all(); }                                                   \
    explicit Type(const char* name) : Operator(name, #Type) { register_all(); }                    \
    explicit Type(const std::string& name) : Type(name.c_str()) {}                                 \
    explicit Type(const ::ge::AscendString& name) : Type(name.GetString()) {}                      \
                                                                                                   \
    STRIDEWISE_GE_OPEN(register_all, static_cast<void>(0))

#define INPUT(x, ...)                                                                              \
  STRIDEWISE_GE_CLOSE(register_input_##x)                                                          \
  STRIDEWISE_GE_INPUT_MEMBERS(x)                                                                   \
  STRIDEWISE_GE_OPEN(register_input_##x, InputRegister(#x))

#define OPTIONAL_INPUT(x, ...)                                                                     \
  STRIDEWISE_GE_CLOSE(register_input_##x)                                                          \
  STRIDEWISE_GE_INPUT_MEMBERS(x)                                                                   \
  STRIDEWISE_GE_OPEN(register_input_##x, OptionalInputRegister(#x))

#define DYNAMIC_INPUT(x, ...)                                                                      \
  STRIDEWISE_GE_CLOSE(register_input_##x)                                                          \
  Self& create_dynamic_input_##x(uint32_t count, bool push_back = true) {                          \
    DynamicInputRegister(#x, count, push_back);                                                    \
    return *this;                                                                                  \
  }                                                                                                \
  Self& create_dynamic_input_byindex_##x(uint32_t count, size_t position) {                        \
    DynamicInputRegisterByIndex(#x, count, position);                                              \
    return *this;                                                                                  \
  }                                                                                                \
  Self& set_dynamic_input_##x(uint32_t slot, const Operator& source) {                             \
    return static_cast<Self&>(SetInput(#x, slot, source));                                         \
  }                                                                                                \
  Self& set_dynamic_input_##x(uint32_t slot, const Operator& source,                               \
                              ::stridewise::graph_mode::Text output) {                             \
    return static_cast<Self&>(SetInput(#x, slot, source, output));                                 \
  }                                                                                                \
  ::ge::TensorDesc get_dynamic_input_desc_##x(uint32_t slot) const {                               \
    return GetDynamicInputDesc(#x, slot);                                                          \
  }                                                                                                \
  ::ge::graphStatus update_dynamic_input_desc_##x(uint32_t slot, const ::ge::TensorDesc& desc) {   \
    return UpdateDynamicInputDesc(#x, slot, desc);                                                 \
  }                                                                                                \
  STRIDEWISE_GE_OPEN(register_input_##x, DynamicInputRegister(#x, 0))

#define OUTPUT(y, ...)                                                                             \
  STRIDEWISE_GE_CLOSE(register_output_##y)                                                         \
  STRIDEWISE_GE_NAME(name_out_##y, #y)                                                             \
  ::ge::TensorDesc get_output_desc_##y() const { return GetOutputDescByName(#y); }                 \
  ::ge::graphStatus update_output_desc_##y(const ::ge::TensorDesc& desc) {                         \
    return UpdateOutputDesc(#y, desc);                                                             \
  }                                                                                                \
  STRIDEWISE_GE_OPEN(register_output_##y, OutputRegister(#y))

#define DYNAMIC_OUTPUT(y, ...)                                                                     \
  STRIDEWISE_GE_CLOSE(register_output_##y)                                                         \
  Self& create_dynamic_output_##y(uint32_t count, bool push_back = true) {                         \
    DynamicOutputRegister(#y, count, push_back);                                                   \
    return *this;                                                                                  \
  }                                                                                                \
  ::ge::TensorDesc get_dynamic_output_desc_##y(uint32_t slot) const {                              \
    return GetDynamicOutputDesc(#y, slot);                                                         \
  }                                                                                                \
  ::ge::graphStatus update_dynamic_output_desc_##y(uint32_t slot, const ::ge::TensorDesc& desc) {  \
    return UpdateDynamicOutputDesc(#y, slot, desc);                                                \
  }                                                                                                \
  STRIDEWISE_GE_OPEN(register_output_##y, DynamicOutputRegister(#y, 0))

// The default comes last because a list has commas in it.
#define ATTR(a, Kind, ...)                                                                         \
  STRIDEWISE_GE_CLOSE(register_attribute_##a)                                                      \
  STRIDEWISE_GE_ATTRIBUTE_MEMBERS(a, Op##Kind)                                                     \
  STRIDEWISE_GE_OPEN(register_attribute_##a, AttrRegister<Op##Kind>(#a, __VA_ARGS__))

#define REQUIRED_ATTR(a, Kind)                                                                     \
  STRIDEWISE_GE_CLOSE(register_attribute_##a)                                                      \
  STRIDEWISE_GE_ATTRIBUTE_MEMBERS(a, Op##Kind)                                                     \
  STRIDEWISE_GE_OPEN(register_attribute_##a, static_cast<void>(0))

#define DATATYPE(symbol, ...) next(); ::stridewise::graph_mode::Link()

#define OP_END_FACTORY_REG(Type)                                                                   \
  next(); } };                                                                                     \
  static const ::stridewise::graph_mode::Registration registration_of_##Type{Type(#Type)};         \
  }

// The parts that those macros share.

#define STRIDEWISE_GE_OPEN(function, ...)                                                          \
  private: void function() { __VA_ARGS__; ::stridewise::graph_mode::Link()

#define STRIDEWISE_GE_CLOSE(following) next(); following(); } public:

#define STRIDEWISE_GE_NAME(function, text)                                                         \
  static std::string function() { return text; }                                                   \
  static void function(::ge::AscendString& name) { name = text; }

#define STRIDEWISE_GE_INPUT_MEMBERS(x)                                                             \
  STRIDEWISE_GE_NAME(name_in_##x, #x)                                                              \
  Self& set_input_##x(const Operator& source) {                                                    \
    return static_cast<Self&>(SetInput(#x, source));                                               \
  }                                                                                                \
  Self& set_input_##x(const Operator& source, uint32_t output) {                                   \
    return static_cast<Self&>(SetInput(#x, source, output));                                       \
  }                                                                                                \
  Self& set_input_##x(const Operator& source, ::stridewise::graph_mode::Text output) {             \
    return static_cast<Self&>(SetInput(#x, source, output));                                       \
  }                                                                                                \
  Self& set_input_##x##_by_name(const Operator& source, const char* output) {                      \
    return static_cast<Self&>(SetInput(#x, source, output));                                       \
  }                                                                                                \
  ::ge::TensorDesc get_input_desc_##x() const { return GetInputDescByName(#x); }                   \
  ::ge::graphStatus update_input_desc_##x(const ::ge::TensorDesc& desc) {                          \
    return UpdateInputDesc(#x, desc);                                                              \
  }

// The setter that takes a function has no effect. It is a template so that `{0}` cannot match it.
#define STRIDEWISE_GE_ATTRIBUTE_MEMBERS(a, Value)                                                  \
  STRIDEWISE_GE_NAME(name_attr_##a, #a)                                                            \
  Self& set_attr_##a(const Value& value) { return static_cast<Self&>(SetAttr(#a, value)); }        \
  template <class Function, class = decltype(std::declval<const Function&>()())>                   \
  Self& set_attr_##a(const Function&) { return *this; }                                            \
  Value get_attr_##a() const {                                                                     \
    Value value = Value();                                                                         \
    GetAttr(#a, value);                                                                            \
    return value;                                                                                  \
  }                                                                                                \
  ::ge::graphStatus get_attr_##a(::ge::AscendString& value) const { return GetAttr(#a, value); }
// clang-format on

#endif
