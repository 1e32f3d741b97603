// Which steps a graph in NHWC fuses into.

#include <algorithm>

#include "ascend/ge/client.h"
#include "ascend/ge/reference.h"
#include "split_combination_ops.h"

namespace stridewise::graph_mode {
namespace {

using Steps = std::vector<std::string>;

ge::Operator convolve(const char* name, const ge::Operator& x, const ge::Tensor& w) {
  return make("Conv2D", name, {x, constant((name + std::string("_w")).c_str(), permuted(w, hwcn))})
      .SetAttr("strides", {1, 1, 1, 1})
      .SetAttr("pads", {0, 0, 0, 0});
}

// Returns the steps of a graph from x to y that is fed and checked in NHWC.
Steps checked_steps(const ge::Operator& x, const ge::Operator& y, const ge::Tensor& input,
                    const ge::Tensor& expected) {
  const Initialized initialized;
  const ge::Graph graph = ge::Graph().SetInputs({x}).SetOutputs({y});
  ge::Session session{Options()};
  Tensors outputs;
  if (session.AddGraph(0, graph) != ge::SUCCESS ||
      session.RunGraph(0, {permuted(input, nhwc)}, outputs) != ge::SUCCESS) {
    return {ge::GEGetErrorMsg()};
  }
  EXPECT_TRUE(same(outputs[0], permuted(expected, nhwc), rounding));
  EXPECT_EQ(outputs[0].GetTensorDesc().GetFormat(), ge::FORMAT_NHWC);
  return steps_of(graph);
}

const Definition bordered = {{1, 1, 1, 1}, {1, 1, 1, 1}, {1, 1, 2, 0}, 1, 3};

ge::Operator pad_as_bordered(const ge::Operator& x, ge::DataType type) {
  return make("PadV2", "pad",
              {x, constant("paddings", integers({4, 2}, {0, 0, 1, 1, 2, 0, 0, 0})),
               constant("fill", tensor(type, {}, {3}))});
}

TEST(ChannelsLast, FusesAResidualBlockAndCopiesNothing) {
  const ge::Tensor input = sample({1, 2, 4, 5});
  const ge::Tensor w = sample({2, 2, 3, 3});
  const ge::Operator x = make("Data", "x");
  const ge::Operator layer = make("BiasAdd", "biased",
                                  {convolve("conv", pad_as_bordered(x, ge::DT_FLOAT), w),
                                   constant("bias", floats({2}, {1, -2}))});
  const ge::Operator y = make("Relu", "relu", {make("Add", "sum", {x, layer})});

  Numbers values = values_of(bordered.apply(input, w, {1, -2}, {1, 2, 4, 5}));
  const Numbers residual = values_of(input);
  for (size_t index = 0; index < values.size(); ++index) {
    values[index] = std::max(values[index] + residual[index], 0.0);
  }
  EXPECT_EQ(checked_steps(x, y, input, floats({1, 2, 4, 5}, values)),
            Steps{"Pad+Conv+Add+Add+Relu"});
}

TEST(ChannelsLast, JoinsLayersInPlace) {
  const ge::Tensor input = sample({1, 2, 4, 5});
  const ge::Tensor first = sample({16, 2, 3, 3});
  const ge::Tensor second = sample({32, 2, 3, 3});
  const ge::Operator x = make("Data", "x");
  const ge::Operator pad = pad_as_bordered(x, ge::DT_FLOAT);
  const ge::Operator y = ge::op::ConcatD("joined")
                             .create_dynamic_input_x(2)
                             .set_dynamic_input_x(0, convolve("first", pad, first))
                             .set_dynamic_input_x(1, convolve("second", pad, second))
                             .set_attr_concat_dim(3);

  Numbers values = values_of(bordered.apply(input, first, {}, {1, 16, 4, 5}));
  const Numbers more = values_of(bordered.apply(input, second, {}, {1, 32, 4, 5}));
  values.insert(values.end(), more.begin(), more.end());
  EXPECT_EQ(checked_steps(x, y, input, floats({1, 48, 4, 5}, values)),
            (Steps{"Pad+Conv", "Pad+Conv"}));
}

TEST(ChannelsLast, RunsAQuantisedLayerWithNoPaddedCopy) {
  const ge::Tensor input = sample({1, 2, 4, 5});
  const ge::Tensor w = sample({2, 2, 3, 3}, ge::DT_INT8);
  const ge::Operator x = make("Data", "x");
  const ge::Operator codes =
      make("AscendQuant", "codes", {x}).SetAttr("scale", 1.0F).SetAttr("offset", 0.0F);
  const ge::Operator sums =
      convolve("conv", pad_as_bordered(codes, ge::DT_INT8), w).SetAttr("offset_x", 3);
  const ge::Operator y =
      make("AscendDequant", "y", {sums, constant("scales", tensor(ge::DT_FLOAT16, {2}, {1, 2}))});

  Numbers values = values_of(bordered.apply(input, w, {}, {1, 2, 4, 5}));
  std::for_each(values.begin() + 20, values.end(), [](double& value) { value *= 2; });
  EXPECT_EQ(checked_steps(x, y, input, floats({1, 2, 4, 5}, values)),
            (Steps{"AffineQuantize", "Pad+ConvInteger", "DequantizeLinear"}));
}

TEST(ChannelsLast, RunsTransposedCodesOnTheIntegerKernels) {
  const Definition doubling = {{1, 1, 2, 2}, {1, 1, 1, 1}, {1, 1, 1, 1}};
  const ge::Tensor input = sample({1, 2, 4, 5}, ge::DT_INT8);
  const ge::Tensor w = sample({2, 3, 4, 4}, ge::DT_INT8);
  const ge::Operator x = make("Data", "x");
  const ge::Operator y = make("Conv2DTransposeD", "y", {x, constant("w", permuted(w, hwcn))})
                             .SetAttr("input_size", {1, 8, 10, 3})
                             .SetAttr("strides", {1, 2, 2, 1})
                             .SetAttr("pads", doubling.pads);
  EXPECT_EQ(checked_steps(x, y, input, doubling.apply(input, w, {}, {1, 3, 8, 10}, true)),
            Steps{"ConvTransposeInteger"});
}

}  // namespace
}  // namespace stridewise::graph_mode
