// Functions of elements, matrix products, statistics, data movement and quantisation.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "client.h"

namespace stridewise::ascend {
namespace {

Array mapped(Array array, double (*function)(double)) {
  std::transform(array.values.begin(), array.values.end(), array.values.begin(), function);
  return array;
}

double logistic(double x) {
  return 1 / (1 + std::exp(-x));
}

double ramp(double x) {
  return std::clamp(x / 6 + 0.5, 0.0, 1.0);
}

double gelu_by_erf(double x) {
  return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2;
}

double gelu_by_tanh(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

#define BOTH_PHASES(Op) #Op, aclnn##Op##GetWorkspaceSize, aclnn##Op

TEST_P(AclnnOperators, FunctionsOfOneElement) {
  struct Function {
    const char* name;
    decltype(&aclnnAbsGetWorkspaceSize) plan;
    PhaseTwo phase_two;
    double (*formula)(double);
  };
  const Function functions[] = {
      {BOTH_PHASES(Abs), std::fabs},
      {BOTH_PHASES(Acos), std::acos},
      {BOTH_PHASES(Atan), std::atan},
      {BOTH_PHASES(Ceil), std::ceil},
      {BOTH_PHASES(Cos), std::cos},
      {BOTH_PHASES(Erf), std::erf},
      {BOTH_PHASES(Exp), std::exp},
      {BOTH_PHASES(Floor), std::floor},
      {BOTH_PHASES(Gelu), gelu_by_tanh},
      {BOTH_PHASES(Hardsigmoid), ramp},
      {BOTH_PHASES(Hardswish), [](double x) { return x * ramp(x); }},
      {BOTH_PHASES(Neg), [](double x) { return -x; }},
      {BOTH_PHASES(Reciprocal), [](double x) { return 1 / x; }},
      {BOTH_PHASES(Relu), [](double x) { return x > 0 ? x : 0; }},
      {BOTH_PHASES(Round), std::nearbyint},
      {BOTH_PHASES(Sigmoid), logistic},
      {BOTH_PHASES(Silu), [](double x) { return x * logistic(x); }},
      {BOTH_PHASES(Sin), std::sin},
      {BOTH_PHASES(Sqrt), std::sqrt},
      {BOTH_PHASES(Tanh), std::tanh},
  };

  for (const aclDataType type : {ACL_FLOAT, ACL_FLOAT16, ACL_BF16}) {
    const Array x = {{2, 4}, {-4, -1.5, -0.5, 0.25, 0.5, 1, 2.5, 3.5}, type};
    for (const auto& [name, plan, phase_two, formula] : functions) {
      const Case where = {__FILE__, __LINE__, name};
      run(where, plan(in(x), out(mapped(x, formula)), &workspace_size, &executor), phase_two);

      aclTensor* const both = updated(x, mapped(x, formula).values);
      run(where, plan(both, both, &workspace_size, &executor), phase_two);

      refuse(where, plan(in(x), blank({4, 2}), &workspace_size, &executor), 161002,
             "out must have shape [2, 4]");
      refuse(where, plan(nullptr, in(x), &workspace_size, &executor), 161001, "self");
    }
  }
}

TEST_P(AclnnOperators, Activations) {
  const Array x = {{2, 2}, {-6, -1.5, 1.5, 6}};
  COMPUTES(InplaceRelu, updated(x, {0, 0, 1.5, 6}));
  COMPUTES(InplaceSigmoid, updated(x, mapped(x, logistic).values));
  COMPUTES(InplaceHardsigmoid, updated(x, {0, 0.25, 0.75, 1}));
  COMPUTES(InplaceHardswish, updated(x, {0, -0.375, 1.125, 6}));
  COMPUTES(GeluV2, in(x), 0, out(mapped(x, gelu_by_erf)));
  COMPUTES(GeluV2, in(x), 1, out(mapped(x, gelu_by_tanh)));
  COMPUTES(LeakyRelu, in(x), number(0.5), out(x.with({-3, -0.75, 1.5, 6})));
  COMPUTES(InplaceLeakyRelu, updated(x.as(ACL_FLOAT16), {-12, -3, 1.5, 6}), number(2, ACL_DOUBLE));

  COMPUTES(Hardtanh, in(x), number(-2), number(1), out(x.with({-2, -1.5, 1, 1})));
  COMPUTES(InplaceHardtanh, updated(x, {-2, -1.5, 1, 1}), number(-2), number(1, ACL_INT32));
  COMPUTES(Clamp, in(x), number(-2), number(2), out(x.with({-2, -1.5, 1.5, 2})));
  COMPUTES(Clamp, in(x), nullptr, number(0), out(x.with({-6, -1.5, 0, 0})));
  COMPUTES(ClampMin, in(x), number(1), out(x.with({1, 1, 1.5, 6})));
  COMPUTES(ClampMax, in(x), number(1), out(x.with({-6, -1.5, 1, 1})));
  COMPUTES(InplaceClampMax, updated(x, {-6, -1.5, 1, 1}), number(1));

  const Array bytes = {{3}, {-100, 0, 100}, ACL_INT8};
  COMPUTES(Clamp, in(bytes), number(-1000, ACL_INT64), number(5, ACL_INT64),
           out(bytes.with({-100, 0, 5})));
  COMPUTES(Abs, in(bytes), out(bytes.with({100, 0, 100})));
  COMPUTES(Floor, in(bytes), out(bytes));
  COMPUTES(Sqrt, in({{2}, {4, 9}, ACL_INT32}), out({{2}, {2, 3}}));

  REFUSES("approximate", GeluV2, in(x), 2, in(x));
  REFUSES("floating-point", Exp, in(bytes), in(bytes));
  REFUSES_NULL("both be null", Clamp, in(x), nullptr, nullptr, in(x));
}

TEST_P(AclnnOperators, Arithmetic) {
  const Array x = counting({2, 2});
  const Array row = {{2}, {4, -2}};

  COMPUTES(Add, in(x), in(row), number(1), out(x.with({5, 0, 7, 2})));
  COMPUTES(Add, in({{2, 1}, {1, 2}}), in(row), number(2), out(x.with({9, -3, 10, -2})));
  COMPUTES(InplaceAdd, updated(x, {9, -2, 11, 0}), in(row), number(2));
  COMPUTES(Adds, in(x), number(3), number(2), out(x.with({7, 8, 9, 10})));
  COMPUTES(InplaceAdds, updated(x, {4, 5, 6, 7}), number(3), number(1));
  COMPUTES(Sub, in(x), in(row), number(0.5), out(x.with({-1, 3, 1, 5})));
  COMPUTES(InplaceSub, updated(x, {-3, 4, -1, 6}), in(row), number(1));
  COMPUTES(Subs, in(x), number(3), number(2), out(x.with({-5, -4, -3, -2})));
  COMPUTES(InplaceSubs, updated(x, {-2, -1, 0, 1}), number(3), number(1));
  COMPUTES(Mul, in(x), in(row), out(x.with({4, -4, 12, -8})));
  COMPUTES(InplaceMul, updated(x, {4, -4, 12, -8}), in(row));
  COMPUTES(Muls, in(x), number(3), out(x.with({3, 6, 9, 12})));
  COMPUTES(InplaceMuls, updated(x, {3, 6, 9, 12}), number(3));
  COMPUTES(Div, in(x), in(row), out(x.with({0.25, -1, 0.75, -2})));
  COMPUTES(InplaceDiv, updated(x, {0.25, -1, 0.75, -2}), in(row));
  COMPUTES(Divs, in(x), number(2), out(x.with({0.5, 1, 1.5, 2})));
  COMPUTES(InplaceDivs, updated(x, {0.5, 1, 1.5, 2}), number(2));
  COMPUTES(Maximum, in(x), in(row), out(x.with({4, 2, 4, 4})));
  COMPUTES(PowTensorTensor, in(x), in(row), out(x.with({1, 0.25, 81, 0.0625})));
  COMPUTES(Mul, in({{0, 2}}), in(row), out({{0, 2}}));

  REFUSES("broadcast", Add, in(x), blank({3}), number(1), in(x));
  REFUSES("self must have shape [2, 2]", InplaceMul, in(row), in(x));
  REFUSES("self has data type 16", Mul, blank({2}, ACL_COMPLEX64), in(row), in(row));
  REFUSES_NULL("alpha", Sub, in(x), in(x), nullptr, in(x));
}

TEST_P(AclnnOperators, ArithmeticOnMixedTypes) {
  const Array whole = {{2}, {7, -7}, ACL_INT32};
  COMPUTES(Add, in(whole), in({{2}, {0.5, 1}, ACL_FLOAT16}), number(1), out({{2}, {7.5, -6}}));
  COMPUTES(Div, in(whole), in({{}, {2}, ACL_UINT8}), out({{2}, {3.5, -3.5}}));
  COMPUTES(Divs, in(whole), number(2, ACL_INT64), out(whole.with({3, -3})));
  COMPUTES(Mul, in(whole), in({{2}, {0, 1}, ACL_BOOL}), out(whole.with({0, -7})));

  // float32 does not hold these.
  const Array large = whole.with({16777217, -16777219});
  COMPUTES(Add, in(large), in(whole), number(2), out(large.with({16777231, -16777233})));
}

TEST_P(AclnnOperators, MatrixProducts) {
  for (const aclDataType type : {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_INT32}) {
    SCOPED_TRACE(type);
    const Array a = counting({2, 3}, type);
    const Array b = counting({3, 2}, type);
    const Array product = {{2, 2}, {22, 28, 49, 64}, type};

    COMPUTES(Mm, in(a), in(b), out(product), 0);
    COMPUTES(Matmul, in(a), in(counting({3}, type)), out({{2}, {14, 32}, type}), 1);
    COMPUTES(Matmul, in(counting({2, 1, 1, 2}, type)), in(counting({2, 2, 1}, type)),
             out({{2, 2, 1, 1}, {5, 11, 11, 25}, type}), 2);
    COMPUTES(BatchMatMul, in(counting({2, 1, 3}, type)), in(counting({1, 3, 2}, type)),
             out({{2, 1, 2}, product.values, type}), 3);
    COMPUTES(Addmm, in(counting({2}, type)), in(a), in(b), number(10), number(2),
             out(product.with({54, 76, 108, 148})), 4);
    COMPUTES(Gemm, in(b), in(a), in(counting({2, 1}, type)), 2, 10, 1, 1,
             out(product.with({54, 108, 76, 148})), 0);
  }

  const Array a = counting({2, 3});
  const Array b = counting({3, 2});
  aclTensor* c = updated(counting({2, 2}), {23, 30, 52, 68});
  COMPUTES(Gemm, in(a), in(b), c, 1, 1, 0, 0, c, 0);
  c = updated({{2, 2}, {NAN, NAN, NAN, NAN}}, {22, 28, 49, 64});
  COMPUTES(Gemm, in(a), in(b), c, 1, 0, 0, 0, c, 0);
  COMPUTES(Mm, in({{1, 0}}), in({{0, 2}}), out({{1, 2}, {0, 0}}), 0);

  REFUSES("[2, 3]", Matmul, in(a), in(a), blank({2, 3}), 0);
  REFUSES("self must have rank 3", BatchMatMul, in(a), blank({1, 3, 2}), blank({2, 2}), 0);
  REFUSES("out must have shape [2, 2]", Mm, in(a), in(b), blank({3, 3}), 0);
}

TEST_P(AclnnOperators, Reductions) {
  const Array x = counting({2, 3});
  COMPUTES(ReduceSum, in(x), list({-1}), false, ACL_FLOAT, out({{2}, {6, 15}}));
  COMPUTES(ReduceSum, in(x), list({0}), true, ACL_FLOAT16, out({{1, 3}, {5, 7, 9}, ACL_FLOAT16}));
  COMPUTES(ReduceSum, in(x), list({}), false, ACL_FLOAT, out({{}, {21}}));
  COMPUTES(ReduceSum, in(x), list({0, 1}), false, ACL_FLOAT, out({{1}, {21}}));
  COMPUTES(ReduceSum, in({{3}, {1, 0, 1}, ACL_BOOL}), list({0}), false, ACL_INT64,
           out({{}, {2}, ACL_INT64}));
  COMPUTES(ReduceSum, in({{2, 0}}), list({1}), false, ACL_FLOAT, out({{2}, {0, 0}}));
  COMPUTES(Mean, in(x), list({1}), true, ACL_FLOAT, out({{2, 1}, {2, 5}}));
  COMPUTES(Mean, in(x.as(ACL_INT32)), list({}), false, ACL_FLOAT, out({{}, {3.5}}));
  COMPUTES(MeanV2, in(x), list({0}), false, true, out({{3}, {2.5, 3.5, 4.5}}));
  COMPUTES(MeanV2, in(x), list({}), true, false, out({{1, 1}, {3.5}}));
  COMPUTES(MeanV2, in(x), list({}), true, true, out(x));

  REFUSES("axis", ReduceSum, in(x), list({2}), false, ACL_FLOAT, blank({2}));
  REFUSES("out must have shape [2, 1]", Mean, in(x), list({1}), true, ACL_FLOAT, blank({2}));
  REFUSES("floating-point", Mean, in(x), list({1}), false, ACL_INT32, blank({2}, ACL_INT32));
}

TEST_P(AclnnOperators, Normalisations) {
  const Array logits = mapped({{2, 2}, {1, 3, 4, 1}}, std::log);
  COMPUTES(Softmax, in(logits), -1, out(logits.with({0.25, 0.75, 0.8, 0.2})));
  COMPUTES(Softmax, in(logits), 0, out(logits.with({0.2, 0.75, 0.8, 0.25})));
  COMPUTES(LogSoftmax, in(logits), 1, out(mapped(logits.with({0.25, 0.75, 0.8, 0.2}), std::log)));
  aclTensor* const both = updated(logits, {0.25, 0.75, 0.8, 0.2});
  COMPUTES(Softmax, both, 1, both);
  REFUSES("axis", Softmax, in(logits), 2, in(logits));

  // Inference leaves the saved statistics alone, even where they are the weight and the bias.
  const Array x = counting({1, 2, 2});
  aclTensor* const weight = in({{2}, {2, 6}});
  aclTensor* const bias = in({{2}, {10, 20}});
  COMPUTES(BatchNorm, in(x), weight, bias, in({{2}, {1, 2}}), in({{2}, {3, 8}}), false, 0.1, 1,
           out(x.with({10, 11, 22, 24})), weight, bias);
  COMPUTES(BatchNorm, in(x.as(ACL_FLOAT16)), nullptr, nullptr, in({{2}, {1, 2}}),
           in({{2}, {4, 16}}), false, 0.1, 0, out({x.shape, {0, 0.5, 0.25, 0.5}, ACL_FLOAT16}),
           nullptr, nullptr);

  // The rows have the means 2 and 6, and the variances 1 and 16.
  const Array rows = {{2, 2}, {1, 3, 10, 2}, ACL_FLOAT, ACL_FORMAT_NCHW};
  COMPUTES(LayerNorm, in(rows), list({2}), in({{2}, {2, 3}}), in({{2}, {10, 20}}), 0,
           out(rows.with({8, 23, 12, 17})), out({{2, 1}, {2, 6}}), out({{2}, {1, 0.25}}));
  COMPUTES(LayerNorm, in(rows), list({2, 2}), nullptr, nullptr, 3.5,
           out(rows.with({-0.75, -0.25, 1.5, -0.5})), nullptr, nullptr);
  REFUSES("normalized_shape", LayerNorm, in(rows), list({4}), nullptr, nullptr, 0, in(rows),
          nullptr, nullptr);
  REFUSES("weight must have shape [2], got [1]", LayerNorm, in(rows), list({2}), blank({1}),
          nullptr, 0, in(rows), nullptr, nullptr);
  REFUSES("bias must have shape [2], got [2, 2]", LayerNorm, in(rows), list({2}), nullptr, in(rows),
          0, in(rows), nullptr, nullptr);
}

TEST_P(AclnnOperators, Float64KeepsEveryBitOfItsConstants) {
  // With a variance of 0.01 in LayerNorm and of 0 in BatchNorm, a rounded eps would show.
  const double scaled = 0.1 / std::sqrt(0.01 + 0.1);
  COMPUTES(LayerNorm, in({{1, 2}, {-0.1, 0.1}, ACL_DOUBLE}), list({2}), nullptr, nullptr, 0.1,
           out({{1, 2}, {-scaled, scaled}, ACL_DOUBLE}), nullptr, nullptr);

  const Array zero = {{1}, {0}, ACL_DOUBLE};
  COMPUTES(BatchNorm, in({{1, 1}, {1}, ACL_DOUBLE}), nullptr, nullptr, in(zero), in(zero), false,
           0.1, 1e-60, out({{1, 1}, {1e30}, ACL_DOUBLE}), nullptr, nullptr);
  COMPUTES(Hardsigmoid, in({{1}, {2}, ACL_DOUBLE}), out({{1}, {5.0 / 6}, ACL_DOUBLE}));
}

TEST_P(AclnnOperators, Conversions) {
  const Array x = {{2, 2}, {-1.75, 0, 0.5, 300}};
  COMPUTES(Cast, in(x), ACL_INT32, out({{2, 2}, {-1, 0, 0, 300}, ACL_INT32}));
  COMPUTES(Cast, in(x), ACL_BOOL, out({{2, 2}, {1, 0, 1, 1}, ACL_BOOL}));
  COMPUTES(Cast, in(x), ACL_FLOAT16, out(x.as(ACL_FLOAT16)));
  COMPUTES(InplaceCopy, out(x), in(x));
  COMPUTES(InplaceCopy, out(x.with({1, 2, 1, 2})), in(counting({2}, ACL_INT8)));
  COMPUTES(InplaceFillScalar, out({{2, 2}, {7, 7, 7, 7}, ACL_BF16}), number(7));
  COMPUTES(InplaceZero, updated(x, {0, 0, 0, 0}));

  REFUSES("out must have type int32", Cast, in(x), ACL_INT32, in(x));
  REFUSES("does not broadcast", InplaceCopy, blank({2}), in(x));
  REFUSES("cannot hold -1", InplaceFillScalar, blank({2}, ACL_UINT8), number(-1));
}

TEST_P(AclnnOperators, Movement) {
  const Array x = counting({2, 3}, ACL_INT16);
  const auto part = [](const Sizes& shape, const Values& values) {
    return Array{shape, values, ACL_INT16};
  };

  COMPUTES(Permute, in(counting({1, 2, 3}, ACL_INT16)), list({2, 0, 1}),
           out(part({3, 1, 2}, {1, 4, 2, 5, 3, 6})));
  COMPUTES(Flatten, in(counting({2, 2, 3})), 1, out(counting({2, 6})));
  COMPUTES(Flatten, in(counting({2, 3})), 0, out(counting({1, 6})));
  COMPUTES(Slice, in(x), -1, -3, INT64_MAX, 2, out(part({2, 2}, {1, 3, 4, 6})));
  COMPUTES(SliceV2, in(x), list({-1, 1}), list({0, 2}), list({1, 0}), list({-1, 1}),
           out(part({1, 2}, {6, 5})));
  COMPUTES(Cat, tensors({in(x), in(part({0}, {})), in(part({2, 1}, {7, 8}))}), -1,
           out(part({2, 4}, {1, 2, 3, 7, 4, 5, 6, 8})));
  COMPUTES(SplitTensor, in(x), 2, 1,
           tensors({out(part({2, 2}, {1, 2, 4, 5})), out(part({2, 1}, {3, 6}))}));
  COMPUTES(GatherV2, in(x), 1, in({{1, 2}, {-1, 0}, ACL_INT64}),
           out(part({2, 1, 2}, {3, 1, 6, 4})));
  COMPUTES(GatherV2, in(x), 0, in({{}, {1}, ACL_INT32}), out(part({1, 3}, {4, 5, 6})));

  REFUSES("each of the 2 axes once", Permute, in(x), list({0, 0}), in(x));
  REFUSES("step must not be 0", Slice, in(x), 0, 0, 2, 0, in(x));
  REFUSES("must each have an entry", SliceV2, in(x), list({0}), list({}), list({0}), list({1}),
          in(x));
  REFUSES("must not be empty", Cat, tensors({}), 0, in(x));
  REFUSES_NULL("member 1 of tensors", Cat, tensors({in(x), nullptr}), 0, in(x));
  REFUSES("out must have 2 tensors", SplitTensor, in(x), 2, 1, tensors({in(x)}));
}

TEST_P(AclnnOperators, Quantisation) {
  const Array x = {{2, 2}, {1, -3, 250, 2.5}};
  const Array bytes = {{2, 2}, {}, ACL_INT8};
  const Array scales = {{2}, {1, 0.5}};

  COMPUTES(Quantize, in(x), in(scales), in({{2}, {1, -1}, ACL_INT32}), ACL_INT8, 1,
           out(bytes.with({2, -7, 127, 4})));
  COMPUTES(Quantize, in(x), in({{2}, {2, 1}}), nullptr, ACL_UINT8, 0,
           out({{2, 2}, {0, 0, 250, 2}, ACL_UINT8}));
  COMPUTES(Quantize, in(x), in({{1}, {0.25}}), nullptr, ACL_INT32, 0,
           out({{2, 2}, {4, -12, 1000, 10}, ACL_INT32}));
  COMPUTES(Quantize, in({{2}, {2, 1000}}), in({{1}, {2}}), nullptr, ACL_FLOAT8_E4M3FN, 0,
           out({{2}, {0x38, 0x7e}, ACL_FLOAT8_E4M3FN}));

  COMPUTES(AscendQuant, in(x), in(scales), in({{2}, {1.5, 0}}), false, "round", ACL_INT8,
           out(bytes.with({2, -2, 127, 1})));
  COMPUTES(AscendQuant, in(x), in({{1}, {0.5}}), nullptr, true, "ceil", ACL_INT8,
           out(bytes.with({1, 0, 63, 1})));
  COMPUTES(AscendQuant, in(x), in({{1}, {1}}), nullptr, false, "round", ACL_INT4,
           out({{2, 2}, {1, 0xd, 7, 2}, ACL_INT4}));
  COMPUTES(AscendQuant, in({{1, 8}, {0, -1, 2, 3, 4, 5, 6, 9}}), in({{1}, {1}}), nullptr, false,
           "round", ACL_INT32, out({{1, 1}, {0x765432f0}, ACL_INT32}));
  COMPUTES(AscendQuantV3, in(x), in(scales), nullptr, false, "round", ACL_INT8, -2,
           out(bytes.with({1, -3, 125, 1})));

  REFUSES("the scale must have shape [2]", Quantize, in(x), blank({3}), nullptr, ACL_INT8, 1,
          in(bytes));
  REFUSES("round_mode", AscendQuant, in(x), in(scales), nullptr, false, "up", ACL_INT8, in(bytes));
  REFUSES("multiple of 8", AscendQuant, in(x), in(scales), nullptr, false, "round", ACL_INT32,
          blank({2, 1}, ACL_INT32));
}

}  // namespace
}  // namespace stridewise::ascend
