// A node of a graph, with its ports, attributes and connections.

#ifndef STRIDEWISE_GRAPH_OPERATOR_H
#define STRIDEWISE_GRAPH_OPERATOR_H

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tensor.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace ge {

using std::function;
using std::shared_ptr;
using std::string;
using std::vector;

/// A handle: copies are the same node. Nodes that are connected live as long as any of them has a
/// handle, and only one thread at a time may change them.
///
/// A call that names no port or attribute of the node changes nothing. It gives GRAPH_FAILED, a
/// default descriptor, or a warning for GEGetWarningMsg.
class STRIDEWISE_GE_API Operator {
  using Text = stridewise::graph_mode::Text;

 public:
  using OpInt = int64_t;
  using OpFloat = float;
  using OpBool = bool;
  using OpString = std::string;
  using OpAscendString = AscendString;
  using OpTensor = Tensor;
  using OpType = DataType;
  using OpBytes = std::vector<uint8_t>;
  using OpListInt = std::vector<int64_t>;
  using OpListFloat = std::vector<float>;
  using OpListBool = std::vector<bool>;
  using OpListString = std::vector<std::string>;
  using OpListTensor = std::vector<Tensor>;
  using OpListType = std::vector<DataType>;
  using OpListListInt = std::vector<std::vector<int64_t>>;

  Operator() = default;
  Operator(const Operator&) = default;
  Operator& operator=(const Operator&) = default;
  virtual ~Operator() = default;

  /// These make a node with no ports. Without a name it is called `<type>_<number>`.
  explicit Operator(const char* type);
  Operator(const char* name, const char* type);
  explicit Operator(const std::string& type) : Operator(type.c_str()) {}
  Operator(const std::string& name, const std::string& type)
      : Operator(name.c_str(), type.c_str()) {}
  Operator(const AscendString& name, const AscendString& type)
      : Operator(name.GetString(), type.GetString()) {}

  bool IsEmpty() const { return node_ == nullptr; }

  graphStatus GetName(AscendString& name) const;
  graphStatus GetOpType(AscendString& type) const;

  std::string GetName() const {
    AscendString name;
    GetName(name);
    return name.GetString();
  }
  std::string GetOpType() const {
    AscendString type;
    GetOpType(type);
    return type.GetString();
  }

  // Connecting replaces the input's earlier source. The input's descriptor takes the source's shape
  // and type, and keeps its own format.

  /// The source must have exactly one output.
  Operator& SetInput(Text input, const Operator& source);
  Operator& SetInput(Text input, const Operator& source, Text output);
  Operator& SetInput(Text input, const Operator& source, uint32_t output);
  Operator& SetInput(uint32_t input, const Operator& source, uint32_t output);
  Operator& AddControlInput(const Operator& source);

  /// Removes every connection to and from the node. Graphs that hold it are not changed.
  void BreakConnect() const;

  size_t GetInputsSize() const;
  TensorDesc GetInputDesc(uint32_t index) const;
  TensorDesc GetInputDesc(Text name) const;
  TensorDesc GetInputDescByName(Text name) const { return GetInputDesc(name); }
  graphStatus TryGetInputDesc(Text name, TensorDesc& desc) const;
  graphStatus UpdateInputDesc(Text name, const TensorDesc& desc);

  size_t GetOutputsSize() const;
  TensorDesc GetOutputDesc(uint32_t index) const;
  TensorDesc GetOutputDesc(Text name) const;
  TensorDesc GetOutputDescByName(Text name) const { return GetOutputDesc(name); }
  graphStatus UpdateOutputDesc(Text name, const TensorDesc& desc);

  // Slot 1 of the dynamic port "x" is the port "x1".

  int32_t GetDynamicInputNum(Text name) const;
  TensorDesc GetDynamicInputDesc(Text name, uint32_t slot) const;
  graphStatus UpdateDynamicInputDesc(Text name, uint32_t slot, const TensorDesc& desc);

  int32_t GetDynamicOutputNum(Text name) const;
  TensorDesc GetDynamicOutputDesc(Text name, uint32_t slot) const;
  graphStatus UpdateDynamicOutputDesc(Text name, uint32_t slot, const TensorDesc& desc);

  /// The value of the Const or Constant that feeds the input.
  graphStatus GetInputConstData(Text input, Tensor& data) const;

  /// Works out the outputs' shapes and types from the inputs' descriptors, and passes them on to
  /// the inputs that read them. A size that is not known yet is -1, and such a rank is {-2}.
  graphStatus InferShapeAndType();

  // Values are copied in and out, tensors included. All integers are kept as int64_t.

  Operator& SetAttr(Text name, int64_t value);
  Operator& SetAttr(Text name, int32_t value);
  Operator& SetAttr(Text name, uint32_t value);
  Operator& SetAttr(Text name, float value);
  Operator& SetAttr(Text name, bool value);
  Operator& SetAttr(Text name, DataType value);
  Operator& SetAttr(Text name, const char* value);
  Operator& SetAttr(Text name, const AscendString& value);
  Operator& SetAttr(Text name, const Tensor& value);
  Operator& SetAttr(Text name, std::initializer_list<int64_t>&& value);
  Operator& SetAttr(Text name, const std::vector<int64_t>& value);
  Operator& SetAttr(Text name, const std::vector<int32_t>& value);
  Operator& SetAttr(Text name, const std::vector<uint32_t>& value);
  Operator& SetAttr(Text name, const std::vector<uint8_t>& value);
  Operator& SetAttr(Text name, const std::vector<float>& value);
  Operator& SetAttr(Text name, const std::vector<bool>& value);
  Operator& SetAttr(Text name, const std::vector<DataType>& value);
  Operator& SetAttr(Text name, const std::vector<AscendString>& value);
  Operator& SetAttr(Text name, const std::vector<Tensor>& value);
  Operator& SetAttr(Text name, const std::vector<std::vector<int64_t>>& value);

  Operator& SetAttr(Text name, const std::string& value) {
    return SetAttr(name, stridewise::graph_mode::as_portable(value));
  }
  Operator& SetAttr(Text name, const std::vector<std::string>& value) {
    return SetAttr(name, stridewise::graph_mode::as_portable(value));
  }

  graphStatus GetAttr(Text name, int64_t& value) const;
  graphStatus GetAttr(Text name, int32_t& value) const;
  graphStatus GetAttr(Text name, uint32_t& value) const;
  graphStatus GetAttr(Text name, float& value) const;
  graphStatus GetAttr(Text name, bool& value) const;
  graphStatus GetAttr(Text name, DataType& value) const;
  graphStatus GetAttr(Text name, AscendString& value) const;
  graphStatus GetAttr(Text name, Tensor& value) const;
  graphStatus GetAttr(Text name, std::vector<int64_t>& value) const;
  graphStatus GetAttr(Text name, std::vector<int32_t>& value) const;
  graphStatus GetAttr(Text name, std::vector<uint32_t>& value) const;
  graphStatus GetAttr(Text name, std::vector<uint8_t>& value) const;
  graphStatus GetAttr(Text name, std::vector<float>& value) const;
  graphStatus GetAttr(Text name, std::vector<bool>& value) const;
  graphStatus GetAttr(Text name, std::vector<DataType>& value) const;
  graphStatus GetAttr(Text name, std::vector<AscendString>& value) const;
  graphStatus GetAttr(Text name, std::vector<Tensor>& value) const;
  graphStatus GetAttr(Text name, std::vector<std::vector<int64_t>>& value) const;

  graphStatus GetAttr(Text name, std::string& value) const {
    return get_as_standard<AscendString>(name, value);
  }
  graphStatus GetAttr(Text name, std::vector<std::string>& value) const {
    return get_as_standard<std::vector<AscendString>>(name, value);
  }

 protected:
  // For the classes that REG_OP declares.

  void InputRegister(Text name);
  void OptionalInputRegister(Text name) { InputRegister(name); }
  void OutputRegister(Text name);

  template <class Value>
  void AttrRegister(Text name, const Value& value) {
    SetAttr(name, value);
  }

  /// These give the port `count` slots: after the other ports, before them, or at `position`.
  void DynamicInputRegister(Text name, uint32_t count, bool push_back = true);
  void DynamicInputRegisterByIndex(Text name, uint32_t count, size_t position);
  void DynamicOutputRegister(Text name, uint32_t count, bool push_back = true);

  Operator& SetInput(Text input, uint32_t slot, const Operator& source);
  Operator& SetInput(Text input, uint32_t slot, const Operator& source, Text output);

 private:
  friend struct stridewise::graph_mode::Access;

  template <class Portable, class Standard>
  graphStatus get_as_standard(Text name, Standard& value) const {
    Portable portable;
    const graphStatus status = GetAttr(name, portable);
    if (status == GRAPH_SUCCESS) {
      value = stridewise::graph_mode::as_standard(portable);
    }
    return status;
  }

  std::shared_ptr<stridewise::graph_mode::Node> node_;
};

}  // namespace ge
// NOLINTEND(readability-identifier-naming)

#endif
