// What the tests of graph mode share.

#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ge/ge_api.h"
#include "graph/operator_factory.h"

namespace stridewise::graph_mode {

using Sizes = std::vector<int64_t>;
using Numbers = std::vector<double>;
using Bytes = std::vector<uint8_t>;
using Tensors = std::vector<ge::Tensor>;
using Verdict = ::testing::AssertionResult;

int64_t count_of(const Sizes& shape);

inline ge::TensorDesc desc(const Sizes& shape, ge::DataType type = ge::DT_FLOAT) {
  return ge::TensorDesc(ge::Shape(shape), ge::FORMAT_ND, type);
}

ge::Tensor from_bytes(ge::DataType type, const Sizes& shape, const Bytes& bytes);
ge::Tensor tensor(ge::DataType type, const Sizes& shape, const Numbers& values);
ge::Tensor floats(const Sizes& shape, const Numbers& values);
ge::Tensor integers(const Sizes& shape, const Numbers& values);

/// Small whole numbers of both signs, whose sums are exact in any order.
ge::Tensor sample(const Sizes& shape, ge::DataType type = ge::DT_FLOAT);

Sizes shape_of(const ge::Tensor& tensor);
Numbers values_of(const ge::Tensor& tensor);
Bytes bytes_of(const ge::Tensor& tensor);

/// The same tensor with another label.
ge::Tensor tagged(const ge::Tensor& tensor, ge::Format format);

/// Whether the types, shapes and bytes match. With a tolerance, values may differ by that much.
Verdict same(const ge::Tensor& actual, const ge::Tensor& expected, double tolerance = 0);

Verdict contains(const std::string& text, const std::string& part);

/// Whether the call failed, with an error that contains `cause`.
Verdict fails(ge::Status status, const std::string& cause);

/// A node of any registered type, with these inputs in order.
ge::Operator make(const char* type, const char* name, const std::vector<ge::Operator>& inputs = {});
ge::Operator constant(const char* name, const ge::Tensor& value);

/// The text of a graph's dump, and its steps, as in {"Pad+Conv", "MaxPool"}.
std::string dump_of(const ge::Graph& graph);
std::vector<std::string> steps_of(const ge::Graph& graph);

/// Has GE initialised for as long as it lives.
struct Initialized {
  Initialized() { EXPECT_EQ(ge::GEInitialize(Options()), ge::SUCCESS); }
  ~Initialized() { ge::GEFinalize(); }
};

/// One node, called "it". Each check runs it on constants, and again on tensors that are fed.
class Call {
 public:
  explicit Call(const char* type) : node_(make(type, "it")) {}
  explicit Call(const ge::Operator& node) : node_(node) {}

  Call& in(const char* port, const ge::Tensor& value);

  /// Labels the node's own port, rather than the tensor.
  Call& in(const char* port, const ge::Tensor& value, ge::Format format);

  template <class Value = Sizes>
  Call& with(const char* attribute, const Value& value) {
    node_.SetAttr(attribute, value);
    return *this;
  }

  /// Describes the output y.
  Call& out(const ge::TensorDesc& description);

  Call& on(const char* product);

  Verdict gives(const ge::Tensor& expected, double tolerance = 0, size_t output = 0);

  /// The error must also name the node.
  Verdict refuses(const std::string& cause);

 private:
  ge::Status run(bool feeds, Tensors& outputs);

  ge::Operator node_;
  std::vector<std::pair<std::string, ge::Tensor>> inputs_;
  Options options_;
};

}  // namespace stridewise::graph_mode
