// A small network, written as clients write: bare includes, both namespaces open, and std::string.
//
// `network NCHW` or `network NHWC` reads the float32 files x, w1, b1, w2, b2, w3 and b3, which are
// in that layout. It prints the result for one image and then for three, and dumps the graph.

#include <fstream>
#include <iostream>
#include <iterator>

#include "all_ops.h"
#include "attr_value.h"
#include "ge_api.h"
#include "ge_ir_build.h"

using namespace ge;
using namespace std;

namespace {

using Sizes = vector<int64_t>;

Tensor read(const string& name, const Sizes& shape) {
  ifstream file(name, ios::binary);
  vector<uint8_t> bytes{istreambuf_iterator<char>(file), istreambuf_iterator<char>()};
  bytes.resize(Shape(shape).GetShapeSize() * sizeof(float));
  return {TensorDesc(Shape(shape)), bytes};
}

Operator weights(const string& name, const Sizes& shape) {
  return op::Const(name).set_attr_value(read(name, shape));
}

struct Network {
  bool is_last() const { return layout == "NHWC"; }

  Sizes ordered(int64_t batch, int64_t channels, int64_t height, int64_t width) const {
    return is_last() ? Sizes{batch, height, width, channels}
                     : Sizes{batch, channels, height, width};
  }

  Operator padded(const Operator& x) const {
    const Sizes rows = is_last() ? Sizes{0, 0, 1, 2, 2, 1, 0, 0} : Sizes{0, 0, 0, 0, 1, 2, 2, 1};
    const float half = 0.5F;
    const Tensor paddings(TensorDesc(Shape({4, 2}), FORMAT_ND, DT_INT64),
                          reinterpret_cast<const uint8_t*>(rows.data()), 8 * sizeof(int64_t));
    const Tensor value(TensorDesc(), reinterpret_cast<const uint8_t*>(&half), sizeof(half));
    return op::PadV2("pad")
        .set_input_x(x)
        .set_input_paddings(op::Const("paddings").set_attr_value(paddings))
        .set_input_constant_values(op::Const("value").set_attr_value(value));
  }

  Operator layer(const string& number, const Operator& x, int64_t channels, int64_t filters,
                 int64_t pad) const {
    const Sizes shape = is_last() ? Sizes{3, 3, channels, filters} : Sizes{filters, channels, 3, 3};
    auto conv = op::Conv2D("conv" + number)
                    .set_input_x(x)
                    .set_input_filter(weights("w" + number, shape))
                    .set_attr_strides({1, 1, 1, 1})
                    .set_attr_pads({pad, pad, pad, pad});
    conv.update_input_desc_x(TensorDesc(Shape(), is_last() ? FORMAT_NHWC : FORMAT_NCHW));
    conv.update_input_desc_filter(TensorDesc(Shape(), is_last() ? FORMAT_HWCN : FORMAT_NCHW));

    auto biased = op::BiasAdd()
                      .set_input_x(conv)
                      .set_input_bias(weights("b" + number, {filters}))
                      .set_attr_data_format(layout);
    return op::Relu().set_input_x(biased);
  }

  template <class Pool>
  Operator pooled(const Operator& x) const {
    return Pool()
        .set_input_x(x)
        .set_attr_ksize(ordered(1, 1, 2, 2))
        .set_attr_strides(ordered(1, 1, 2, 2))
        .set_attr_padding("SAME")
        .set_attr_data_format(layout);
  }

  Graph graph() const {
    op::Data x("x");
    x.update_output_desc_y(TensorDesc(Shape(ordered(-1, 3, 12, 10))));

    const Operator first = pooled<op::MaxPool>(layer("1", padded(x), 3, 8, 0));
    const Operator second = pooled<op::AvgPool>(layer("2", first, 8, 16, 1));
    auto logits = op::MatMul()
                      .set_input_x1(op::Flatten().set_input_x(second))
                      .set_input_x2(weights("w3", {192, 10}))
                      .set_input_bias(weights("b3", {10}));
    auto y = op::SoftmaxV2().set_input_x(logits);
    return Graph("network").SetInputs({x}).SetOutputs({y});
  }

  string layout;
};

}  // namespace

int main(int /*count*/, char** arguments) {
  const Network network = {arguments[1]};
  const Graph graph = network.graph();
  const map<string, string> options = {{PRECISION_MODE, "allow_fp32_to_fp16"}};
  GEInitialize(options);
  Session session(options);
  session.AddGraph(0, graph, options);

  for (const int64_t batch : {1, 3}) {
    vector<Tensor> outputs;
    if (session.RunGraph(0, {read("x", network.ordered(batch, 3, 12, 10))}, outputs) != SUCCESS) {
      cerr << GEGetErrorMsg() << '\n';
      return 1;
    }
    const auto* values = reinterpret_cast<const float*>(outputs[0].GetData());
    copy(values, values + outputs[0].GetSize() / sizeof(float),
         ostream_iterator<float>(cout, "\n"));
  }
  return aclgrphDumpGraph(graph, "./", 2) == GRAPH_SUCCESS ? 0 : 1;
}
