#pragma once

#include <cstdint>

namespace stridewise::graph {

// NOLINTBEGIN(readability-identifier-naming): these are spelt as ONNX spells them.
// clang-format off

/// Each operator has one row in graph/operators, which `schema_of` finds.
enum class Op : uint8_t {
  Abs, Add, AffineQuantize, And, ArgMax, ArgMin, AveragePool, BatchNormalization, Cast, CastLike,
  Ceil, Celu, Clip, Concat, ConstantOfShape, Conv, ConvInteger, ConvTranspose, Cos, DepthToSpace,
  DequantizeLinear, Div, Dropout, DynamicQuantizeLinear, Elu, Equal, Erf, Exp, Expand, Flatten,
  Floor, Gather, Gelu, Gemm, GlobalAveragePool, GlobalMaxPool, Greater, GreaterOrEqual,
  GroupNormalization, HardSigmoid, HardSwish, Identity, If, InstanceNormalization, IsInf, IsNaN,
  LRN, LayerNormalization, LeakyRelu, Less, LessOrEqual, Log, LogSoftmax, Loop, MatMul,
  MatMulInteger, Max, MaxPool, Mean, Min, Mish, Mod, Mul, Neg, NonMaxSuppression, NonZero, Not, Or,
  PRelu, Pad, Pow, QLinearAdd, QLinearConv, QLinearMatMul, QuantizeLinear, Range, Reciprocal,
  ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd,
  ReduceSum, ReduceSumSquare, Relu, Reshape, Resize, Round, Selu, Shape, Sigmoid, Sign, Sin, Size,
  Slice, Softmax, Softplus, Softsign, SpaceToDepth, Split, Sqrt, Squeeze, Sub, Sum, Swish, Tanh,
  ThresholdedRelu, Tile, Transpose, Unsqueeze, Where, Xor,
};

// clang-format on
// NOLINTEND(readability-identifier-naming)

}  // namespace stridewise::graph
