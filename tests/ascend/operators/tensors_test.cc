// The general operators that tensor libraries call: indices, order, comparisons and the like.

#include <cmath>

#include "client.h"

namespace stridewise::ascend {
namespace {

const Array six = counting({2, 3});

Array indices(const Sizes& shape, const Values& values) {
  return {shape, values, ACL_INT64};
}

TEST_P(AclnnOperators, FurtherFunctionsOfElements) {
  const Array x = {{3}, {-2, 0, 0.5}};
  const auto each = [&](double (*formula)(double)) {
    return Values{formula(-2), formula(0), formula(0.5)};
  };
  COMPUTES(InplaceCos, updated(x, each(std::cos)));
  COMPUTES(InplaceSin, updated(x, each(std::sin)));
  COMPUTES(InplaceExp, updated(x, each(std::exp)));
  COMPUTES(Log, in(x.with({1, 2, 0.5})), out(x.with({0, std::log(2), -std::log(2)})));
  COMPUTES(Sign, in(x), out(x.with({-1, 0, 1})));
  COMPUTES(Mish, in(x),
           out(x.with(each([](double v) { return v * std::tanh(std::log1p(std::exp(v))); }))));
  COMPUTES(Elu, in(x), number(2), number(3), number(0.5),
           out(x.with({6 * std::expm1(-1), 0, 1.5})));
  COMPUTES(Softplus, in(x), number(4), number(1),
           out(x.with({std::log1p(std::exp(-8)) / 4, std::log(2) / 4, 0.5})));
  COMPUTES(Threshold, in(x), number(0), number(9), out(x.with({9, 9, 0.5})));
  COMPUTES(InplaceThreshold, updated(x, {9, 0, 0.5}), number(-1), number(9));
  COMPUTES(Prelu, in({{1, 2, 2}, {-1, 2, -3, 4}}), in({{2}, {0.5, 2}}),
           out({{1, 2, 2}, {-0.5, 2, -6, 4}}));
}

TEST_P(AclnnOperators, PowersSumsAndComparisons) {
  const Array x = counting({3});
  COMPUTES(InplacePowTensorTensor, updated(x, {1, 4, 27}), in(x));
  COMPUTES(PowTensorScalar, in(x), number(2), out(x.with({1, 4, 9})));
  COMPUTES(PowScalarTensor, number(2), in(x), out(x.with({2, 4, 8})));
  COMPUTES(Sum, tensors({in(x), in(x), in({{1}, {10}})}), out(x.with({12, 14, 16})));
  COMPUTES(Addcdiv, in(x), in(x), in({{1}, {4}}), number(2), out(x.with({1.5, 3, 4.5})));
  COMPUTES(InplaceAddcdiv, updated(x, {0, 1, 2}), in(x), in(x), number(-1));

  const Array truth = {{3}, {0, 1, 0}, ACL_BOOL};
  COMPUTES(GtScalar, in(x), number(2), out(x.with({0, 0, 1})));
  COMPUTES(EqTensor, in(x), in({{1}, {2}}), out(truth));
  COMPUTES(LogicalNot, in(truth), out(truth.with({1, 0, 1})));
  COMPUTES(InplaceMaskedFillScalar, updated(six, {1, 0, 3, 4, 0, 6}), in(truth), number(0));
  COMPUTES(InplaceMaskedFillTensor, updated(x, {1, 7, 3}), in(truth), in({{}, {7}}));
}

TEST_P(AclnnOperators, OrderAndRunningSums) {
  const Array x = {{2, 3}, {3, -4, 3, 0, 2, 1}};
  COMPUTES(ArgMax, in(x), 1, false, out(indices({2}, {0, 1})));
  COMPUTES(Argsort, in(x), -1, true, out(indices({2, 3}, {0, 2, 1, 1, 2, 0})));
  COMPUTES(Topk, in(x), 2, 1, false, true, out({{2, 2}, {-4, 3, 0, 1}}),
           out(indices({2, 2}, {1, 0, 0, 2})));
  COMPUTES(Cumsum, in(x), 1, ACL_FLOAT, out(x.with({3, -1, 2, 0, 2, 3})));
  COMPUTES(Norm, in(x), number(2), list({0}), true,
           out({{1, 3}, {3, std::sqrt(20), std::sqrt(10)}}));
  COMPUTES(Norm, in(x), number(1), list({1}), false, out({{2}, {10, 3}}));
  COMPUTES(SoftmaxCrossEntropyWithLogits, in({{1, 2}, {0, std::log(3)}}), in({{1, 2}, {1, 0}}),
           out({{1}, {std::log(4)}}), out({{1, 2}, {-0.75, 0.75}}));
}

TEST_P(AclnnOperators, RepeatsRollsAndTriangles) {
  COMPUTES(Repeat, in(counting({2})), list({2, 2}), out({{2, 4}, {1, 2, 1, 2, 1, 2, 1, 2}}));
  COMPUTES(RepeatInterleaveIntWithDim, in(counting({2, 1})), 2, 0, 4, out({{4, 1}, {1, 1, 2, 2}}));
  COMPUTES(Roll, in(six), list({1, -1}), list({0, 1}), out(six.with({5, 6, 4, 2, 3, 1})));
  COMPUTES(Tril, in(six), 0, out(six.with({1, 0, 0, 4, 5, 0})));
  COMPUTES(Triu, in(six), 1, out(six.with({0, 2, 3, 0, 0, 6})));
  COMPUTES(InplaceTril, updated(six, {0, 0, 0, 4, 0, 0}), -1);
  COMPUTES(InplaceTriu, updated(six, {1, 2, 3, 0, 5, 6}), 0);
  COMPUTES(Arange, number(1), number(3), number(0.5), out({{2, 2}, {1, 1.5, 2, 2.5}}));
}

TEST_P(AclnnOperators, Indices) {
  const Array last_and_first = indices({2}, {-1, 0});
  const Array source = {{2, 2}, {10, 20, 30, 40}};
  const Values copied = {20, 2, 10, 40, 5, 30};
  COMPUTES(IndexSelect, in(six), 1, in(last_and_first), out({{2, 2}, {3, 1, 6, 4}}));
  COMPUTES(Embedding, in(six), in(indices({1, 2}, {1, 1})), out({{1, 2, 3}, {4, 5, 6, 4, 5, 6}}));
  COMPUTES(IndexCopy, in(six), 1, in(last_and_first), in(source), out(six.with(copied)));
  COMPUTES(InplaceIndexCopy, updated(six, copied), 1, in(last_and_first), in(source));
  COMPUTES(IndexFillTensor, in(six), 1, list({0, 2}), number(9), out(six.with({9, 2, 9, 9, 5, 9})));
  COMPUTES(InplaceIndexFillTensor, updated(six, {1, 2, 3, 9, 9, 9}), 0, list({1}), number(9));

  const Array places = indices({2, 2}, {2, 0, 1, 1});
  COMPUTES(Scatter, in(six), 1, in(places.with({2, 0, 1, 0})), in(source), 0,
           out(six.with({20, 2, 10, 40, 30, 6})));
  COMPUTES(Scatter, in(six), 1, in(places), in(source), 1, out(six.with({21, 2, 13, 4, 75, 6})));
  COMPUTES(Scatter, in(six), 1, in(places), in(source), 2, out(six.with({20, 2, 30, 4, 6000, 6})));
}

TEST_P(AclnnOperators, VectorsAndTriangularSystems) {
  COMPUTES(Mv, in(six), in({{3}, {1, 0, -1}}), out({{2}, {-2, -2}}), 0);
  COMPUTES(Ger, in(counting({2})), in(counting({3})), out(six.with({1, 2, 3, 2, 4, 6})));

  const Array a = {{2, 2}, {2, 1, 3, 4}};
  const Array b = {{2, 1}, {4, 8}};
  COMPUTES(TriangularSolve, in(b), in(a), true, false, false, out(b.with({1, 2})), out(a));
  COMPUTES(TriangularSolve, in(b), in(a), true, true, false, out(b.with({2, 1.5})), out(a));
  COMPUTES(TriangularSolve, in(b), in(a), false, false, true, out(b.with({4, -4})), out(a));
}

TEST_P(AclnnOperators, PoolsOfVolumesAndAdaptiveOnes) {
  const Array volume = counting({1, 1, 2, 2, 3});
  const Array two = {{1, 1, 1, 1, 2}};
  COMPUTES(AvgPool3d, in(volume), list({2}), list({1}), list({0}), false, true, 0,
           out(two.with({6, 7})));
  COMPUTES(AdaptiveAvgPool3d, in(volume), list({1, 1, 2}), out(two.with({6, 7})));
  COMPUTES(MaxPool3dWithArgmax, in(volume), list({2}), list({1}), list({0}), list({1}), false,
           out(two.with({11, 12})), out(two.with({10, 11}).as(ACL_INT32)));
  COMPUTES(AdaptiveMaxPool2d, in(counting({1, 1, 2, 3})), list({1, 2}), out({{1, 1, 1, 2}, {5, 6}}),
           out(indices({1, 1, 1, 2}, {4, 5})));

  Array mask = {{1, 1, 4, 64}, {}, ACL_INT8};
  COMPUTES(MaxPool2dWithMask, in(counting({1, 1, 2, 3})), list({2}), list({1}), list({0}),
           list({1}), false, out({{1, 1, 1, 2}, {5, 6}}), kept(mask));
}

TEST_P(AclnnOperators, BatchNormInTraining) {
  // The mean is 2. The variance is 1 as that of the batch, and 2 as an estimate.
  const Array x = {{2, 1}, {1, 3}};
  COMPUTES(BatchNorm, in(x), in({{1}, {4}}), in({{1}, {10}}), updated({{1}, {6}}, {5}),
           updated({{1}, {10}}, {8}), true, 0.25, 3, out(x.with({8, 12})), out({{1}, {2}}),
           out({{1}, {1}}));
}

TEST_P(AclnnOperators, GroupNorm) {
  const Array x = {{1, 2, 2}, {1, 3, 0, 0}};
  COMPUTES(GroupNorm, in(x), in({{2}, {4, 1}}), in({{2}, {0, 7}}), 1, 2, 2, 2, 3,
           out(x.with({-2, 2, 7, 7})), out({{1, 2}, {2, 0}}),
           out({{1, 2}, {0.5, 1 / std::sqrt(3)}}));
}

}  // namespace
}  // namespace stridewise::ascend
