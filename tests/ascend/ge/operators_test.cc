// Single operators, other than padding and convolution.

#include <cmath>

#include "ascend/ge/client.h"
#include "ascend/ge/reference.h"
#include "split_combination_ops.h"

namespace stridewise::graph_mode {
namespace {

TEST(Pools, TakeBothLayouts) {
  for (const Sizes& order : {nchw, nhwc}) {
    const auto pool = [&](const char* type) {
      const ge::Tensor x = floats({1, 2, 1, 5}, {1, 2, 3, 4, 5, -2, -4, -6, -8, -10});
      return Call(type)
          .in("x", permuted(x, order))
          .with("data_format", order == nchw ? "NCHW" : "NHWC")
          .with("ksize", picked({1, 1, 1, 2}, order))
          .with("strides", picked({1, 1, 1, 2}, order));
    };
    const auto gives = [&](Call call, const Numbers& values) {
      return call.gives(permuted(floats({1, 2, 1, std::ssize(values) / 2}, values), order), 1e-6);
    };

    EXPECT_TRUE(gives(pool("MaxPool").with("padding", "VALID"), {2, 4, -2, -6}));
    EXPECT_TRUE(gives(pool("MaxPool").with("padding", "SAME"), {2, 4, 5, -2, -6, -10}));
    EXPECT_TRUE(gives(pool("AvgPool").with("padding", "SAME"), {1.5, 3.5, 5, -3, -7, -10}));
    EXPECT_TRUE(gives(pool("MaxPoolV3").with("pads", {0, 0, 1, 0}), {1, 3, 5, -2, -4, -8}));
    EXPECT_TRUE(gives(pool("MaxPoolV3").with("ceil_mode", true), {2, 4, 5, -2, -6, -10}));
    EXPECT_TRUE(gives(pool("MaxPoolV3").with("pads", {0, 0, 1, 0}).with("padding_mode", "VALID"),
                      {2, 4, -2, -6}));
    EXPECT_TRUE(gives(pool("MaxPoolV3").with("global_pooling", true), {5, -2}));

    Call average = pool("AvgPoolV2").with("pads", {0, 0, 1, 0});
    EXPECT_TRUE(gives(average, {1, 2.5, 4.5, -2, -5, -9}));
    EXPECT_TRUE(gives(average.with("exclusive", false), {0.5, 2.5, 4.5, -1, -5, -9}));
    EXPECT_TRUE(gives(average.with("divisor_override", 10), {0.1, 0.5, 0.9, -0.2, -1, -1.8}));
    EXPECT_TRUE(gives(average.with("global_pooling", true), {1.5, -3}));
    EXPECT_TRUE(gives(average.with("divisor_override", 0), {3, -6}));

    EXPECT_TRUE(pool("MaxPool").with("padding", "CALCULATED").refuses("one of SAME, VALID; got"));
    EXPECT_TRUE(pool("MaxPoolV3").with("ksize", {2, 1, 1, 1}).refuses("ksize must be 1 for the"));
  }
}

TEST(AscendQuant, MultipliesAddsRoundsAndSaturates) {
  Call call = Call("AscendQuant")
                  .in("x", floats({6}, {-100, -1.25, 0.25, 0.75, 0.875, 100}))
                  .with("scale", 2.0F)
                  .with("offset", 1.0F);
  const auto codes = [](const Numbers& values) { return tensor(ge::DT_INT8, {6}, values); };
  EXPECT_TRUE(call.gives(codes({-128, -2, 2, 2, 3, 127})));
  EXPECT_TRUE(call.with("round_mode", "Floor").gives(codes({-128, -2, 1, 2, 2, 127})));
  EXPECT_TRUE(call.with("round_mode", "Ceil").gives(codes({-128, -1, 2, 3, 3, 127})));
  EXPECT_TRUE(call.with("round_mode", "Trunc").gives(codes({-128, -1, 1, 2, 2, 127})));
  EXPECT_TRUE(call.with("sqrt_mode", true).gives(codes({-128, -4, 2, 4, 4, 127})));
  EXPECT_TRUE(
      call.with("dst_type", ge::DT_INT4).gives(from_bytes(ge::DT_INT4, {6}, {0xC8, 0x42, 0x74})));
  EXPECT_TRUE(call.with("dst_type", ge::DT_INT16).refuses("DT_INT8 or DT_INT4, got DT_INT16"));
}

TEST(AscendDequant, ScalesEachChannel) {
  // The floats 0.5 and 2, the first with the mark that clients put in bit 46.
  const ge::Tensor words =
      from_bytes(ge::DT_UINT64, {2}, {0, 0, 0, 0x3F, 0, 0x40, 0, 0, 0, 0, 0, 0x40, 0, 0, 0, 0});
  const Sizes shape = {1, 2, 1, 2};
  const ge::Tensor x = integers(shape, {2, -4, 6, 8});

  Call call = Call("AscendDequant").in("x", x).in("deq_scale", words);
  EXPECT_TRUE(call.gives(floats(shape, {1, -2, 12, 16})));
  EXPECT_TRUE(Call("AscendDequant")
                  .in("x", x)
                  .in("deq_scale", from_bytes(ge::DT_UINT64, {1}, {0, 0, 0, 0x3F, 1, 0, 0, 0}))
                  .refuses("no high bit but bit 46"));
  EXPECT_TRUE(call.in("x", x, ge::FORMAT_NHWC).gives(floats(shape, {1, -8, 3, 16})));
  EXPECT_TRUE(call.with("relu_flag", true).gives(floats(shape, {1, 0, 3, 16})));
  EXPECT_TRUE(call.in("deq_scale", tensor(ge::DT_FLOAT16, {1}, {3}))
                  .with("sqrt_mode", true)
                  .with("dtype", ge::DT_FLOAT16)
                  .gives(tensor(ge::DT_FLOAT16, shape, {18, 0, 54, 72})));
  EXPECT_TRUE(call.in("deq_scale", floats({1}, {3})).refuses("uint64 or float16, got float32"));
}

Call on_matrix(const char* type, const char* port = "x") {
  return Call(type).in(port, floats({2, 3}, {-1, 2, 7, 4, -5, 6}));
}

ge::Tensor matrix(const Numbers& values) {
  return floats({2, 3}, values);
}

TEST(Arithmetic, WorksElementByElement) {
  const ge::Tensor column = floats({2, 1}, {10, 20});
  EXPECT_TRUE(on_matrix("Add", "x1").in("x2", column).gives(matrix({9, 12, 17, 24, 15, 26})));
  EXPECT_TRUE(on_matrix("Mul", "x2")
                  .in("x1", integers({3}, {1, 2, -1}))
                  .gives(matrix({-1, 4, -7, 4, -10, -6})));
  EXPECT_TRUE(on_matrix("Relu").gives(matrix({0, 2, 7, 4, 0, 6})));
  EXPECT_TRUE(on_matrix("Relu6").gives(matrix({0, 2, 6, 4, 0, 6})));
  EXPECT_TRUE(
      Call("Sigmoid").in("x", floats({2}, {0, std::log(3)})).gives(floats({2}, {0.5, 0.75}), 1e-6));

  Call clip = on_matrix("ClipByValue").in("clip_value_min", floats({1}, {-2}));
  EXPECT_TRUE(clip.in("clip_value_max", floats({}, {5})).gives(matrix({-1, 2, 5, 4, -2, 5})));
  EXPECT_TRUE(
      clip.in("clip_value_max", floats({3}, {0, 1, 9})).gives(matrix({-1, 1, 7, 0, -2, 6})));

  Call bias =
      Call("BiasAdd").in("x", floats({1, 2, 2}, {1, 2, 3, 4})).in("bias", floats({2}, {10, 20}));
  EXPECT_TRUE(bias.gives(floats({1, 2, 2}, {11, 22, 13, 24})));
  EXPECT_TRUE(bias.with("data_format", "NCHW").gives(floats({1, 2, 2}, {11, 12, 23, 24})));

  Call cast = Call("Cast").in("x", tensor(ge::DT_FLOAT16, {3}, {-INFINITY, -2.75, INFINITY}));
  EXPECT_TRUE(
      cast.with("dst_type", ge::DT_INT16).gives(tensor(ge::DT_INT16, {3}, {-32768, -2, 32767})));

  EXPECT_TRUE(cast.with("dst_type", 99).refuses("dst_type: 99 is not the number of a data type"));
  EXPECT_TRUE(bias.in("bias", floats({1}, {1})).refuses("bias must have shape [2], got [1]"));
  EXPECT_TRUE(on_matrix("Add", "x1").in("x2", floats({2}, {1, 2})).refuses("[2, 3]"));
  EXPECT_TRUE(on_matrix("Add", "x1").in("x2", integers({}, {1})).refuses("x2 must have type"));
}

TEST(BatchNormalization, UsesGivenOrMeasuredStatistics) {
  const Sizes shape = {1, 2, 1, 2};
  const ge::Tensor x = floats(shape, {1, 3, 5, 11});
  const ge::Tensor mean = floats({2}, {1, 3});
  const ge::Tensor variance = floats({2}, {3, 15});
  const auto call = [&](const char* type) {
    return Call(type).in("x", x).in("scale", floats({2}, {2, 8})).in("offset", floats({2}, {0, 1}));
  };
  const auto given = [&](const char* type) {
    return call(type).in("mean", mean).in("variance", variance).with("epsilon", 1.0F);
  };

  const ge::Tensor by_rows = floats(shape, {0, 2, 5, 17});
  const ge::Tensor by_columns = floats(shape, {0, 1, 4, 17});
  EXPECT_TRUE(given("BNInfer").gives(by_rows, 1e-5));
  EXPECT_TRUE(given("BNInfer").in("x", x, ge::FORMAT_NHWC).gives(by_columns, 1e-5));

  Call inference = given("BatchNorm").with("is_training", false);
  EXPECT_TRUE(inference.gives(by_columns, 1e-5));
  EXPECT_TRUE(inference.gives(mean, 0, 3));
  EXPECT_TRUE(inference.gives(variance, 0, 4));
  EXPECT_TRUE(inference.with("data_format", "NCHW").gives(by_rows, 1e-5));

  Call training = call("BatchNorm").with("epsilon", 0.0F);
  EXPECT_TRUE(training.gives(floats(shape, {-2, -7, 2, 9}), 1e-5));
  EXPECT_TRUE(training.gives(floats({2}, {3, 7}), 1e-5, 1));
  EXPECT_TRUE(training.gives(floats({2}, {4, 16}), 1e-5, 2));

  EXPECT_TRUE(given("BatchNorm").refuses("is_training must be false"));
  EXPECT_TRUE(training.with("exponential_avg_factor", 0.5F).refuses("running statistics"));
}

TEST(ReduceMean, HasTwoDefaultsForNoAxes) {
  const ge::Tensor none = integers({0}, {});
  EXPECT_TRUE(
      on_matrix("ReduceMean").in("axes", integers({}, {0})).gives(floats({3}, {1.5, -1.5, 6.5})));
  EXPECT_TRUE(on_matrix("ReduceMeanD")
                  .with("axes", {-1})
                  .with("keep_dims", true)
                  .gives(floats({2, 1}, {8.0 / 3, 5.0 / 3}), 1e-6));
  EXPECT_TRUE(on_matrix("ReduceMean").in("axes", none).gives(matrix({-1, 2, 7, 4, -5, 6})));
  EXPECT_TRUE(on_matrix("ReduceMeanD").with("axes", Sizes()).gives(floats({}, {13.0 / 6}), 1e-6));
  EXPECT_TRUE(on_matrix("ReduceMeanD").with("axes", {2}).refuses("axis 2"));
}

TEST(MatMul, TransposesEitherSideAndAddsABias) {
  for (const ge::DataType type : {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_INT8}) {
    const ge::DataType sums = type == ge::DT_INT8 ? ge::DT_INT32 : type;
    const ge::Tensor a = tensor(type, {2, 3}, {1, 2, 3, 40, 50, 60});
    const ge::Tensor b = tensor(type, {3, 2}, {1, -1, 2, 0, 3, 4});
    for (const int flips : {0, 1, 2, 3}) {
      EXPECT_TRUE(Call(type == ge::DT_FLOAT ? "MatMul" : "MatMulV2")
                      .in("x1", flips % 2 == 1 ? permuted(a, {1, 0}) : a)
                      .in("x2", flips / 2 == 1 ? permuted(b, {1, 0}) : b)
                      .in("bias", tensor(sums, {2}, {100, 0}))
                      .with("transpose_x1", flips % 2 == 1)
                      .with("transpose_x2", flips / 2 == 1)
                      .gives(tensor(sums, {2, 2}, {114, 11, 420, 200})));
    }

    Call call = Call("MatMulV2").in("x2", b);
    EXPECT_TRUE(call.in("x1", tensor(type, {0, 3}, {})).gives(tensor(sums, {0, 2}, {})));
    EXPECT_TRUE(call.in("x1", b).refuses("cannot multiply [3, 2] by [3, 2]"));
  }

  Call offset = Call("MatMulV2").in("x1", sample({1, 1})).in("x2", sample({1, 1}));
  EXPECT_TRUE(offset.with("offset_x", 1).refuses("offset_x must be 0 for float32, got 1"));
}

TEST(SoftmaxV2, NormalisesOverAllItsAxesAtOnce) {
  Numbers logarithms;
  for (const double odds : {1, 3, 1, 1, 2, 4, 1, 7}) {
    logarithms.push_back(std::log(odds));
  }
  Call call = Call("SoftmaxV2").in("x", floats({2, 2, 2}, logarithms));
  EXPECT_TRUE(
      call.gives(floats({2, 2, 2}, {0.25, 0.75, 0.5, 0.5, 1.0 / 3, 2.0 / 3, 0.125, 0.875}), 1e-6));
  EXPECT_TRUE(call.with("axes", {0, -1})
                  .gives(floats({2, 2, 2}, {0.1, 0.3, 0.1, 0.1, 0.2, 0.4, 0.1, 0.7}), 1e-6));
  EXPECT_TRUE(call.with("axes", {2, -1}).refuses("name axis 2 twice"));
  EXPECT_TRUE(Call("SoftmaxV2")
                  .in("x", tensor(ge::DT_FLOAT16, {3}, {1, 1, 1}))
                  .with("half_to_float", true)
                  .gives(floats({3}, Numbers(3, 1.0 / 3)), 1e-6));
}

TEST(Movement, RegroupsAndReordersAxes) {
  const Numbers values = values_of(sample({24}));
  const auto call = [&](const char* type) { return Call(type).in("x", floats({2, 3, 4}, values)); };
  const auto reshape = [&](const Numbers& shape) {
    return call("Reshape").in("shape", integers({std::ssize(shape)}, shape));
  };

  EXPECT_TRUE(call("Identity").gives(floats({2, 3, 4}, values)));
  EXPECT_TRUE(call("Flatten").gives(floats({2, 12}, values)));
  EXPECT_TRUE(call("Flatten").with("axis", 3).gives(floats({24, 1}, values)));
  EXPECT_TRUE(reshape({0, -1, 2}).gives(floats({2, 6, 2}, values)));
  EXPECT_TRUE(reshape({2, -1}).with("axis", 1).gives(floats({2, 2, 6}, values)));
  EXPECT_TRUE(
      reshape({1, 3}).with("axis", 1).with("num_axes", 1).gives(floats({2, 1, 3, 4}, values)));
  EXPECT_TRUE(reshape({1}).with("axis", -1).gives(floats({2, 3, 4, 1}, values)));
  EXPECT_TRUE(reshape({5, -1}).refuses("[5, -1]"));
  EXPECT_TRUE(reshape({1}).with("num_axes", 4).refuses("num_axes must be from -1 to 3"));

  const ge::Tensor turned = permuted(floats({2, 3, 4}, values), {2, 0, 1});
  EXPECT_TRUE(call("Transpose").in("perm", integers({3}, {2, 0, 1})).gives(turned));
  EXPECT_TRUE(call("TransposeD").with("perm", {2, 0, 1}).gives(turned));
  EXPECT_TRUE(call("TransposeD").with("perm", {1, 0}).refuses("each axis of shape [2, 3, 4]"));
}

TEST(Movement, JoinsDynamicInputs) {
  const auto joining = [](const ge::Operator& node) {
    return Call(node).in("x0", floats({2, 1}, {1, 2})).in("x1", floats({2, 2}, {3, 4, 5, 6}));
  };
  const ge::Tensor joined = matrix({1, 3, 4, 2, 5, 6});
  const ge::Tensor last = integers({}, {-1});

  Call by_attribute = joining(ge::op::ConcatD("it").create_dynamic_input_x(2));
  EXPECT_TRUE(by_attribute.with("concat_dim", 1).gives(joined));
  EXPECT_TRUE(by_attribute.with("concat_dim", 0).refuses("x1 must have shape [2, 1], got [2, 2]"));
  EXPECT_TRUE(
      joining(ge::op::Concat("it").create_dynamic_input_x(2)).in("concat_dim", last).gives(joined));

  EXPECT_TRUE(joining(ge::op::ConcatV2("it").create_dynamic_input_x(2))
                  .in("concat_dim", last)
                  .gives(joined));
  EXPECT_TRUE(joining(ge::op::ConcatV2("it").create_dynamic_input_x(3))
                  .in("concat_dim", last)
                  .refuses("input 'x2' is not connected"));
}

}  // namespace
}  // namespace stridewise::graph_mode
