#pragma once

#include <cstdint>

namespace stridewise::graph {

// NOLINTBEGIN(readability-identifier-naming): these are spelt as ONNX spells them.
// clang-format off

/// Each operator has one row in graph/operators, which `schema_of` finds.
enum class Op : uint8_t {
  Abs, Acos, Acosh, Add, AffineGrid, AffineQuantize, And, ArgMax, ArgMin, Asin, Asinh, Atan, Atanh,
  Attention, AveragePool, BatchNormalization, BatchNormalizationTraining, Bernoulli, BitCast,
  BitShift, BitwiseAnd, BitwiseNot, BitwiseOr, BitwiseXor, BlackmanWindow, Cast, CastLike, Ceil,
  Celu, CenterCropPad, Clip, Col2Im, Compress, Concat, ConstantOfShape, Conv, ConvInteger,
  ConvTranspose, ConvTransposeInteger, ConvWeightGradient, Cos, Cosh, CumProd, CumSum, DFT,
  DeformConv, DepthToSpace, DequantizeLinear, Det, Div, Dropout, DynamicQuantizeLinear, Einsum, Elu,
  Equal, Erf, Exp, Expand, Expm1, EyeLike, Flatten, Floor, Formula, FusedAttention, GRU, Gather,
  GatherElements, GatherND, GeGLU, Gelu, Gemm, GlobalAveragePool, GlobalLpPool, GlobalMaxPool,
  Greater, GreaterOrEqual, GridSample, GroupNormalization, HammingWindow, HannWindow, HardSigmoid,
  HardSwish, Hardmax, Identity, If, InstanceNormalization, IsInf, IsNaN, LRN, LSTM,
  LayerNormalization, LeakyRelu, Less, LessOrEqual, Log, Log1p, LogCumSumExp, LogSoftmax, Lookup,
  Loop, LpNormalization, LpPool, MatMul, MatMulInteger, Max, MaxPool, MaxRoiPool, MaxUnpool, Mean,
  MeanVarianceNormalization, MelWeightMatrix, Min, Mish, Mod, Mul, Multinomial, Neg,
  NonMaxSuppression, NonZero, Not, OneHot, Or, PRelu, Pad, Pow, QLinearAdd, QLinearConv,
  QLinearGlobalAveragePool, QLinearMatMul, QLinearMul, QuantizeLinear, RMSNormalization, RNN,
  RandomNormal, RandomNormalLike, RandomUniform, RandomUniformLike, Range, Reciprocal, ReduceL1,
  ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum,
  ReduceSumSquare, ReduceVariance, Relu, Reshape, Resize, ReverseSequence, RoiAlign,
  RotaryEmbedding, Round, STFT, Scan, ScatterElements, ScatterND, Selu, Shape, Shrink, Sigmoid,
  Sign, Sin, Sinh, Size, Slice, Softmax, Softplus, Softsign, SpaceToDepth, Split, Sqrt, Squeeze,
  Sub, Sum, SwiGLU, Swish, Tan, Tanh, TensorScatter, TfIdfVectorizer, ThresholdedRelu, Tile, TopK,
  Transpose, Trilu, Unique, Unsqueeze, Where, Xor,
};

// clang-format on
// NOLINTEND(readability-identifier-naming)

}  // namespace stridewise::graph
