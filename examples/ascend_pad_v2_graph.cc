// An ordinary program for Ascend's graph engine, which pads [[0, 1, 2]] with PadV2.
// docs/ascend-graphs.md says how to build and run it.

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "array_ops.h"
#include "ge/ge_api.h"
#include "pad_ops.h"

namespace {

void check(ge::Status status) {
  if (status != ge::SUCCESS) {
    std::fprintf(stderr, "%s\n", ge::GEGetErrorMsg().c_str());
    std::exit(1);
  }
}

template <class T>
ge::Tensor tensor(ge::DataType type, const std::vector<int64_t>& shape,
                  const std::vector<T>& values) {
  return {ge::TensorDesc(ge::Shape(shape), ge::FORMAT_ND, type),
          reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T)};
}

ge::Graph pad_graph() {
  const ge::Tensor rows = tensor<int32_t>(ge::DT_INT32, {2, 2}, {0, 0, 2, 2});

  auto x = ge::op::Data("x").set_attr_index(0);
  auto paddings = ge::op::Const("paddings").set_attr_value(rows);
  auto zero = ge::op::Const("zero").set_attr_value(tensor<float>(ge::DT_FLOAT, {}, {0}));
  auto pad = ge::op::PadV2("pad");
  pad.set_input_x(x).set_input_paddings(paddings).set_input_constant_values(zero);

  ge::Graph graph("example");
  graph.SetInputs({x}).SetOutputs({pad});
  return graph;
}

void print(const ge::Tensor& matrix) {
  const ge::Shape shape = matrix.GetTensorDesc().GetShape();
  const auto* element = reinterpret_cast<const float*>(matrix.GetData());

  std::printf("[");
  for (int64_t row = 0; row < shape.GetDim(0); ++row) {
    std::printf(row == 0 ? "[" : ",[");
    for (int64_t column = 0; column < shape.GetDim(1); ++column) {
      std::printf("%s%g", column == 0 ? "" : ",", *element++);
    }
    std::printf("]");
  }
  std::printf("]\n");
}

}  // namespace

int main() {
  const std::map<std::string, std::string> options = {{"ge.exec.deviceId", "0"}};
  check(ge::GEInitialize(options));

  ge::Session session(options);
  check(session.AddGraph(0, pad_graph()));

  std::vector<ge::Tensor> outputs;
  check(session.RunGraph(0, {tensor<float>(ge::DT_FLOAT, {1, 3}, {0, 1, 2})}, outputs));
  print(outputs[0]);

  check(ge::GEFinalize());
}
