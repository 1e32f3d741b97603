#include "ascend/ge/client.h"

#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "ge/ge_ir_build.h"
#include "stridewise/view.h"

namespace stridewise::graph_mode {
namespace {

DType dtype_for(ge::DataType type) {
  static const std::map<ge::DataType, DType> types = {
      {ge::DT_FLOAT, DType::float32},  {ge::DT_FLOAT16, DType::float16},
      {ge::DT_DOUBLE, DType::float64}, {ge::DT_BF16, DType::bfloat16},
      {ge::DT_INT8, DType::int8},      {ge::DT_INT16, DType::int16},
      {ge::DT_INT32, DType::int32},    {ge::DT_INT64, DType::int64},
      {ge::DT_UINT64, DType::uint64}};
  return types.at(type);
}

}  // namespace

int64_t count_of(const Sizes& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    count *= size;
  }
  return count;
}

ge::Tensor from_bytes(ge::DataType type, const Sizes& shape, const Bytes& bytes) {
  return {ge::TensorDesc(ge::Shape(shape), ge::FORMAT_ND, type), bytes};
}

ge::Tensor tensor(ge::DataType type, const Sizes& shape, const Numbers& values) {
  Bytes bytes(values.size() * element_bits(dtype_for(type)) / 8);
  const MutableView view(std::as_writable_bytes(std::span(bytes)), dtype_for(type), values.size());
  for (size_t index = 0; index < values.size(); ++index) {
    view.set(index, values[index]);
  }
  return from_bytes(type, shape, bytes);
}

ge::Tensor floats(const Sizes& shape, const Numbers& values) {
  return tensor(ge::DT_FLOAT, shape, values);
}

ge::Tensor integers(const Sizes& shape, const Numbers& values) {
  return tensor(ge::DT_INT32, shape, values);
}

ge::Tensor sample(const Sizes& shape, ge::DataType type) {
  Numbers values;
  for (int64_t index = 0; index < count_of(shape); ++index) {
    values.push_back(static_cast<double>((index * index + 3 * index + count_of(shape)) % 11 - 5));
  }
  return tensor(type, shape, values);
}

Sizes shape_of(const ge::Tensor& tensor) {
  return tensor.GetTensorDesc().GetShape().GetDims();
}

Numbers values_of(const ge::Tensor& tensor) {
  const View view(std::as_bytes(std::span(tensor.GetData(), tensor.GetSize())),
                  dtype_for(tensor.GetTensorDesc().GetDataType()), count_of(shape_of(tensor)));
  Numbers values;
  while (std::ssize(values) < view.size()) {
    values.push_back(view.at(values.size()).as<double>());
  }
  return values;
}

Bytes bytes_of(const ge::Tensor& tensor) {
  return {tensor.GetData(), tensor.GetData() + tensor.GetSize()};
}

ge::Tensor tagged(const ge::Tensor& tensor, ge::Format format) {
  ge::TensorDesc desc = tensor.GetTensorDesc();
  desc.SetFormat(format);
  return {desc, bytes_of(tensor)};
}

Verdict same(const ge::Tensor& actual, const ge::Tensor& expected, double tolerance) {
  using ::testing::PrintToString;
  const ge::DataType type = actual.GetTensorDesc().GetDataType();
  if (type != expected.GetTensorDesc().GetDataType() || shape_of(actual) != shape_of(expected)) {
    return Verdict(false) << "got type " << type << ", shape " << PrintToString(shape_of(actual));
  }
  if (tolerance == 0) {
    return Verdict(bytes_of(actual) == bytes_of(expected)) << PrintToString(bytes_of(actual));
  }

  const Numbers got = values_of(actual);
  const Numbers wanted = values_of(expected);
  for (size_t index = 0; index < got.size(); ++index) {
    if (!(std::abs(got[index] - wanted[index]) <= tolerance)) {
      return Verdict(false) << PrintToString(got) << " is not " << PrintToString(wanted);
    }
  }
  return Verdict(true);
}

Verdict contains(const std::string& text, const std::string& part) {
  return Verdict(text.find(part) != std::string::npos) << "no '" << part << "' in: " << text;
}

Verdict fails(ge::Status status, const std::string& cause) {
  return status == ge::FAILED ? contains(ge::GEGetErrorMsg(), cause)
                              : Verdict(false) << "the status is " << status;
}

ge::Operator make(const char* type, const char* name, const std::vector<ge::Operator>& inputs) {
  ge::Operator node = ge::OperatorFactory::CreateOperator(name, type);
  EXPECT_FALSE(node.IsEmpty()) << type;
  for (uint32_t index = 0; index < inputs.size(); ++index) {
    node.SetInput(index, inputs[index], 0);
  }
  return node;
}

ge::Operator constant(const char* name, const ge::Tensor& value) {
  return make("Const", name).SetAttr("value", value);
}

std::string dump_of(const ge::Graph& graph) {
  const std::string folder = ::testing::TempDir();
  const std::string name = std::to_string(getpid());
  const std::string path = folder + name;
  EXPECT_EQ(ge::aclgrphDumpGraph(graph, path.c_str(), path.size()), ge::GRAPH_SUCCESS);

  std::ostringstream text;
  text << std::ifstream(folder + "ge_proto_" + name + ".txt").rdbuf();
  EXPECT_EQ(std::remove((folder + "ge_proto_" + name + ".txt").c_str()), 0);
  EXPECT_EQ(std::remove((folder + "ge_onnx_" + name + ".pbtxt").c_str()), 0);
  return text.str();
}

std::vector<std::string> steps_of(const ge::Graph& graph) {
  std::istringstream words(dump_of(graph));
  std::vector<std::string> steps;
  for (std::string word; words >> word;) {
    if (word == "step" && words >> word >> word >> word) {
      steps.push_back(word);
    }
  }
  return steps;
}

Call& Call::in(const char* port, const ge::Tensor& value) {
  inputs_.emplace_back(port, value);
  return *this;
}

Call& Call::in(const char* port, const ge::Tensor& value, ge::Format format) {
  EXPECT_EQ(node_.UpdateInputDesc(port, ge::TensorDesc(ge::Shape(), format)), ge::GRAPH_SUCCESS);
  return in(port, value);
}

Call& Call::out(const ge::TensorDesc& description) {
  EXPECT_EQ(node_.UpdateOutputDesc("y", description), ge::GRAPH_SUCCESS);
  return *this;
}

Call& Call::on(const char* product) {
  options_["ge.socVersion"] = product;
  return *this;
}

ge::Status Call::run(bool feeds, Tensors& outputs) {
  std::map<std::string, ge::Tensor> latest;
  for (const auto& [port, value] : inputs_) {
    latest.insert_or_assign(port, value);
  }

  std::vector<ge::Operator> sources;
  Tensors fed;
  for (const auto& [port, value] : latest) {
    sources.push_back(feeds ? make("Data", port.c_str()) : constant(port.c_str(), value));
    node_.SetInput(port, sources.back());
    fed.push_back(value);
  }
  ge::Graph graph;
  graph.SetInputs(sources).SetOutputs({node_});

  const Initialized initialized;
  ge::Session session(options_);
  const ge::Status status = session.AddGraph(0, graph);
  return status != ge::SUCCESS ? status : session.RunGraph(0, feeds ? fed : Tensors(), outputs);
}

Verdict Call::gives(const ge::Tensor& expected, double tolerance, size_t output) {
  for (const bool feeds : {false, true}) {
    Tensors outputs;
    Verdict verdict = run(feeds, outputs) == ge::SUCCESS
                          ? same(outputs.at(output), expected, tolerance)
                          : Verdict(false) << ge::GEGetErrorMsg();
    if (!verdict) {
      return verdict << (feeds ? ", when fed" : ", from constants");
    }
  }
  return Verdict(true);
}

Verdict Call::refuses(const std::string& cause) {
  for (const bool feeds : {false, true}) {
    Tensors outputs;
    const bool has_failed = run(feeds, outputs) == ge::FAILED && outputs.empty();
    const std::string error = ge::GEGetErrorMsg();
    if (!has_failed || !contains(error, cause) ||
        !contains(error, "RunGraph: node 'it' (" + node_.GetOpType() + "): ")) {
      return Verdict(false) << "the error is '" << error << (feeds ? "', when fed" : "'");
    }
  }
  return Verdict(true);
}

}  // namespace stridewise::graph_mode
