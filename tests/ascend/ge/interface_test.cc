#include <cstring>

#include "array_ops.h"
#include "ascend/ge/client.h"
#include "ascend/ge/custom_operator.h"
#include "split_combination_ops.h"

namespace stridewise::graph_mode {
namespace {

TEST(GeValues, TypesHaveSizesAndFormatsHaveNames) {
  const std::pair<ge::DataType, int> sizes[] = {
      {ge::DT_FLOAT, 4},    {ge::DT_INT16, 2},     {ge::DT_COMPLEX128, 16},
      {ge::DT_DUAL, 5},     {ge::DT_STRING, -1},   {ge::DT_UNDEFINED, -1},
      {ge::DT_UINT1, 1001}, {ge::DT_HIFLOAT8, 1},  {ge::DT_FLOAT6_E2M3, 1006},
      {ge::DT_MAX, -1},     {ge::DataType{5}, -1}, {ge::DT_FLOAT4_E1M2, 1004}};
  for (const auto& [type, size] : sizes) {
    EXPECT_EQ(ge::GetSizeByDataType(type), size) << type;
  }

  EXPECT_EQ(ge::GetSizeInBytes(3, ge::DT_INT4), 2);
  EXPECT_EQ(ge::GetSizeInBytes(-1, ge::DT_INT8), -1);
  EXPECT_EQ(ge::GetSizeInBytes(INT64_MAX, ge::DT_FLOAT), -1);
  EXPECT_STREQ(ge::GetFormatName(ge::Format{16}), "HWCN");
  EXPECT_STREQ(ge::GetFormatName(ge::Format{47}), "NCL");
  EXPECT_STREQ(ge::GetFormatName(ge::FORMAT_MAX), "UNKNOWN");
  EXPECT_EQ(ge::GetPrimaryFormat(0x301), ge::FORMAT_NHWC);
}

TEST(GeValues, AnUnsetStringIsNotAnEmptyOne) {
  const ge::AscendString unset(nullptr);
  EXPECT_STREQ(unset.GetString(), "");
  EXPECT_TRUE(unset != "" && unset < "" && ge::AscendString("a") < "ab");
  EXPECT_TRUE(ge::AscendString("abc", 2) == "ab");
  EXPECT_EQ(ge::AscendString("a\0b", 3).GetLength(), 3);
}

TEST(GeValues, ShapesShareTheirSizesAndDescriptorsDoNot) {
  EXPECT_EQ(ge::Shape().GetShapeSize(), 0);
  EXPECT_EQ(ge::Shape({2, -1}).GetShapeSize(), -1);
  EXPECT_EQ(ge::Shape({INT64_MAX, 2}).GetShapeSize(), 0);
  EXPECT_EQ(ge::Shape({2, -2}).GetDims(), Sizes{-2});
  EXPECT_EQ(ge::Shape({2, -2}).GetDimNum(), 0);

  const ge::Shape shape({2, 3});
  const ge::TensorDesc described(shape);
  EXPECT_EQ(ge::Shape(shape).SetDim(1, 5), ge::GRAPH_SUCCESS);
  EXPECT_EQ(ge::Shape(shape).SetDim(2, 5), ge::GRAPH_FAILED);
  EXPECT_EQ(shape.GetShapeSize(), 10);
  EXPECT_EQ(shape.GetDim(2), 0);
  EXPECT_EQ(described.GetShape().GetDims(), (Sizes{2, 3}));
  EXPECT_EQ(described.GetRealDimCnt(), 2);
  EXPECT_EQ(described.GetOriginShape().GetDimNum(), 0);
}

TEST(GeValues, TensorsShareCopyOrAdoptTheirBytes) {
  ge::Tensor original = from_bytes(ge::DT_UINT8, {2}, {1, 2});
  const ge::Tensor clone = original.Clone();
  ge::Tensor(original).GetData()[0] = 7;
  EXPECT_EQ(bytes_of(original), (Bytes{7, 2}));
  EXPECT_EQ(bytes_of(clone), (Bytes{1, 2}));
  EXPECT_EQ(original.IsValid(), ge::GRAPH_SUCCESS);

  uint8_t memory[3] = {};
  int deletions = 0;
  const auto count = [&](uint8_t* /*data*/) { ++deletions; };
  EXPECT_TRUE(fails(original.SetData(nullptr, 3, count), "must not be null"));
  EXPECT_EQ(original.SetData(memory, 3, count), ge::GRAPH_SUCCESS);
  EXPECT_TRUE(fails(original.IsValid(), "DT_UINT8[2] takes 2 bytes, but the tensor holds 3"));

  auto released = original.ResetData();
  EXPECT_TRUE(released.get() == memory && original.GetSize() == 0 && deletions == 0);
  released.reset();
  EXPECT_EQ(deletions, 1);
}

TEST(GeOperator, ADeclarationGivesAClassItsPortsAndARegistration) {
  ge::op::Custom node;
  EXPECT_TRUE(node.GetName().starts_with("Custom_"));
  EXPECT_NE(node.GetName(), ge::op::Custom().GetName());
  EXPECT_EQ(node.get_attr_sizes(), (Sizes{1, 2}));
  EXPECT_EQ(node.set_attr_sizes({0}).set_attr_sizes([] { return Sizes(); }).get_attr_sizes(),
            Sizes{0});
  EXPECT_EQ(node.set_attr_label("some").get_attr_label(), "some");
  EXPECT_EQ(ge::op::Custom::name_out_second(), "second");

  node.create_dynamic_input_more(2, false).create_dynamic_output_rest(1);
  EXPECT_EQ(node.update_dynamic_input_desc_more(1, desc({4})), ge::GRAPH_SUCCESS);
  EXPECT_EQ(node.GetInputDesc(1).GetShape().GetDims(), Sizes{4});
  EXPECT_EQ(node.GetInputDescByName("more1").GetShape().GetDims(), Sizes{4});
  EXPECT_EQ(node.GetDynamicInputNum("more"), 2);
  EXPECT_EQ(node.GetOutputsSize(), 3);
  EXPECT_TRUE(fails(node.update_dynamic_output_desc_rest(1, desc({})), "'rest1'"));

  std::string label;
  EXPECT_EQ(make("Custom", "made").GetAttr("label", label), ge::GRAPH_SUCCESS);
  EXPECT_EQ(label, "none");
  EXPECT_TRUE(ge::OperatorFactory::IsExistOp("PadV2"));
  EXPECT_TRUE(ge::OperatorFactory::CreateOperator("x", "HcomAllReduce").IsEmpty());
}

TEST(GeOperator, AttributesAreCopiedAndKeepTheirKind) {
  ge::Operator node("node", "Any");
  ge::Tensor value = floats({1}, {1});
  node.SetAttr("big", int64_t{1} << 40).SetAttr("small", std::vector<int32_t>{-1, 2});
  node.SetAttr("names", std::vector<std::string>{"a", "b"}).SetAttr("tensor", value);
  value.SetData(Bytes(4));

  int32_t narrow = 5;
  float real = 0;
  Sizes wide;
  std::vector<uint32_t> positive;
  std::vector<std::string> names;
  EXPECT_TRUE(node.GetAttr("big", narrow) == ge::GRAPH_FAILED && narrow == 5);
  EXPECT_EQ(node.GetAttr("big", real), ge::GRAPH_FAILED);
  EXPECT_EQ(node.GetAttr("small", positive), ge::GRAPH_FAILED);
  EXPECT_TRUE(node.GetAttr("small", wide) == ge::GRAPH_SUCCESS && wide == (Sizes{-1, 2}));
  EXPECT_TRUE(node.GetAttr("names", names) == ge::GRAPH_SUCCESS && names.back() == "b");
  EXPECT_TRUE(node.GetAttr("tensor", value) == ge::GRAPH_SUCCESS && values_of(value) == Numbers{1});
  EXPECT_EQ(ge::Operator().SetAttr("big", 1).GetAttr("big", narrow), ge::GRAPH_FAILED);
}

TEST(GeOperator, ConnectingPassesOnShapeAndTypeButNotFormat) {
  ge::op::Custom source("source");
  source.update_output_desc_second(ge::TensorDesc(ge::Shape({7}), ge::FORMAT_NHWC, ge::DT_INT8));
  ge::op::Identity reader("reader");
  reader.update_input_desc_x(ge::TensorDesc(ge::Shape(), ge::FORMAT_NCHW));

  ge::GEGetWarningMsg();
  EXPECT_EQ(reader.set_input_x(source).get_input_desc_x().GetDataType(), ge::DT_FLOAT);
  EXPECT_TRUE(contains(ge::GEGetWarningMsg(), "node 'source' (Custom) has 2 outputs"));
  EXPECT_EQ(ge::GEGetWarningMsg(), "");

  const ge::TensorDesc input = reader.set_input_x_by_name(source, "second").get_input_desc_x();
  EXPECT_EQ(input.GetShape().GetDims(), Sizes{7});
  EXPECT_EQ(input.GetDataType(), ge::DT_INT8);
  EXPECT_EQ(input.GetFormat(), ge::FORMAT_NCHW);
}

TEST(GeOperator, InfersShapesFromDescriptorsAndConstants) {
  ge::op::Data x("x");
  x.update_output_desc_y(desc({2, 3}, ge::DT_INT16));
  ge::Operator pad = make("Pad", "pad", {x, constant("paddings", integers({2, 2}, {1, 0, 0, 4}))});
  ge::Operator flatten = make("Flatten", "flatten", {pad}).SetAttr("axis", 0);
  ASSERT_EQ(pad.InferShapeAndType(), ge::GRAPH_SUCCESS) << ge::GEGetErrorMsg();
  ASSERT_EQ(flatten.InferShapeAndType(), ge::GRAPH_SUCCESS);
  EXPECT_EQ(flatten.GetOutputDesc(0).GetShape().GetDims(), (Sizes{1, 21}));
  EXPECT_EQ(flatten.GetOutputDesc(0).GetDataType(), ge::DT_INT16);

  ge::Tensor paddings;
  EXPECT_EQ(pad.GetInputConstData("x", paddings), ge::GRAPH_FAILED);
  EXPECT_EQ(pad.GetInputConstData("paddings", paddings), ge::GRAPH_SUCCESS);
  EXPECT_EQ(values_of(paddings), (Numbers{1, 0, 0, 4}));
}

ge::Operator data(const Sizes& shape, ge::DataType type = ge::DT_FLOAT) {
  ge::op::Data node;
  node.update_output_desc_y(desc(shape, type));
  return node;
}

Verdict infers(ge::Operator node, const Sizes& shape, ge::DataType type = ge::DT_FLOAT) {
  if (node.InferShapeAndType() != ge::GRAPH_SUCCESS) {
    return Verdict(false) << ge::GEGetErrorMsg();
  }
  const ge::TensorDesc y = node.GetOutputDesc(0);
  return Verdict(y.GetShape().GetDims() == shape && y.GetDataType() == type)
         << ::testing::PrintToString(y.GetShape().GetDims()) << " of type " << y.GetDataType();
}

ge::Operator strided_convolution(const ge::Operator& x, const ge::Tensor& filter) {
  return make("Conv2D", "conv", {x, constant("filter", filter)})
      .SetAttr("strides", {1, 1, 2, 2})
      .SetAttr("pads", {0, 0, 0, 0});
}

TEST(GeOperator, InfersWithTheFormatThatARunWouldUse) {
  ge::op::Data x;
  x.update_output_desc_y(ge::TensorDesc(ge::Shape({1, 3, 9, 11}), ge::FORMAT_NCHW));
  const ge::Operator first = strided_convolution(x, sample({4, 3, 3, 3}));
  const ge::Operator relu = make("Relu", "relu", {first});
  EXPECT_TRUE(infers(first, {1, 4, 4, 5}));
  EXPECT_TRUE(infers(relu, {1, 4, 4, 5}));
  EXPECT_TRUE(infers(strided_convolution(relu, sample({2, 4, 1, 1})), {1, 2, 2, 3}));
}

TEST(GeOperator, InfersAroundUnknownSizes) {
  const ge::Operator rows = constant("paddings", integers({2, 2}, {1, 0, 0, 4}));
  EXPECT_TRUE(infers(make("Pad", "it", {data({-1, 3}), rows}), {-1, 7}));
  EXPECT_TRUE(infers(make("Flatten", "it", {data({-1, 3, 4})}), {-1, 12}));
  EXPECT_TRUE(infers(make("Add", "it", {data({-1, 1}), data({5})}), {-1, 5}));
  EXPECT_TRUE(infers(make("MatMul", "it", {data({2, -1}), data({-1, 3})}), {2, 3}));
  EXPECT_TRUE(infers(strided_convolution(data({-1, 3, 9, -1}), sample({4, 3, 3, 3}))
                         .SetAttr("data_format", "NCHW"),
                     {-1, 4, 4, -1}));

  EXPECT_TRUE(fails(make("Pad", "it", {data({-1}), rows}).InferShapeAndType(),
                    "node 'it' (Pad): paddings must have shape [1, 2], got [2, 2]"));
  EXPECT_TRUE(fails(make("Add", "it", {data({2}), data({3})}).InferShapeAndType(), "node 'it'"));
  EXPECT_TRUE(fails(make("Custom", "it", {data({-2})}).InferShapeAndType(), "is not supported"));
}

TEST(GeOperator, InfersTypesAndRanksWhereNoSizeCanBeKnown) {
  const ge::Operator codes = data({-2}, ge::DT_INT8);
  const ge::Operator list = data({2}, ge::DT_INT32);
  EXPECT_TRUE(infers(make("Pad", "it", {data({2, 3}), data({2, 2}, ge::DT_INT32)}), {-1, -1}));
  EXPECT_TRUE(infers(make("Reshape", "it", {data({6}), list}), {-2}));
  EXPECT_TRUE(infers(make("ReduceMean", "it", {data({2, 3, 4}), list}), {-2}));
  EXPECT_TRUE(infers(make("Add", "it", {data({-1}), data({2, 5})}), {-1, -1}));
  EXPECT_TRUE(infers(make("Relu", "it", {codes}), {-2}, ge::DT_INT8));
  EXPECT_TRUE(infers(make("Flatten", "it", {codes}), {-1, -1}, ge::DT_INT8));
  EXPECT_TRUE(infers(make("Mul", "it", {codes, data({3})}), {-2}));
  EXPECT_TRUE(
      infers(make("Cast", "it", {codes}).SetAttr("dst_type", ge::DT_BOOL), {-2}, ge::DT_BOOL));
  EXPECT_TRUE(infers(
      strided_convolution(data({-1, -1, -1, -1}, ge::DT_INT8), sample({4, 3, 3, 3}, ge::DT_INT8))
          .SetAttr("data_format", "NCHW"),
      {-1, -1, -1, -1}, ge::DT_INT32));

  ge::op::ConcatD joined = ge::op::ConcatD("it").create_dynamic_input_x(3).set_attr_concat_dim(1);
  for (uint32_t slot = 0; slot < 3; ++slot) {
    ge::Operator part = data({slot == 0 ? -1 : 2, 3});
    joined.set_dynamic_input_x(slot, part);
  }
  EXPECT_TRUE(infers(joined, {-1, -1}));

  const ge::Operator open = data({-2});
  EXPECT_TRUE(infers(make("MatMul", "it", {codes, codes}), {-2}, ge::DT_INT32));
  EXPECT_TRUE(infers(make("ClipByValue", "it", {open, data({1}), data({1})}), {-2}));
  EXPECT_TRUE(infers(make("BiasAdd", "it", {open, data({3})}), {-2}));
  EXPECT_TRUE(infers(make("Transpose", "it", {data({2, 3}), list}), {-1, -1}));
}

}  // namespace
}  // namespace stridewise::graph_mode
